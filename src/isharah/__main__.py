"""`python -m isharah`, which is what `torchrun -m` and `accelerate launch -m` start."""

from isharah.cli import main

if __name__ == "__main__":
    main()
