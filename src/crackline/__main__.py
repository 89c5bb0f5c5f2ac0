"""The `crackline` process."""

import atexit
import gc
import os


def main() -> None:
    # Together these save a fifth of a one-photo run: idle BLAS threads spin, and the collector
    # would walk every imported object, many times while importing and once more at exit.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from crackline.cli.main import app

    app(prog_name="crackline")


if __name__ == "__main__":
    main()
