"""Optimism over confidence sets: UCRL2 and its successors."""
