"""What differs from one cluster to the next: its hardware, its scheduler and its launcher."""
