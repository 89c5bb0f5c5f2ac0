"""Architectures. Each maps N x 3 x H x W to one logit a pixel for every class but the background."""
