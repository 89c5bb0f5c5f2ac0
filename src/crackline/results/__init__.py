"""Result types, their files and their versions."""
