def counted(number: int, noun: str) -> str:
    """1 GPU · 1,024 GPUs."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
