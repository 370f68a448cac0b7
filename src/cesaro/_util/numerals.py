"""Numbers as people type them: ``0,25``, ``1/3``, ``25%`` or ``1 250.5``."""

import math
import re
from decimal import Decimal

_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,4})?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_ASCII = {0x2212: "-"} | {code + 0xFEE0: chr(code) for code in b"0123456789.,+-/%"}
"""The true minus sign, and the full-width characters of East Asian keyboards."""
_CURRENCY = re.compile(r"\s*[$€£¥]\s*")


def ambiguous(mark: str) -> str:
    """The pattern of a number, such as 1,250, in which `mark` may as well group thousands."""
    return rf"^[^\d.,]*[1-9]\d{{0,2}}[{mark}]\d{{3}}[^\d.,%]*$"


def decimal(mark: str) -> str:
    """The pattern of a number in which `mark` can only be the decimal mark."""
    return rf"^[^\d.,]*((0?|\d{{4,}})[{mark}]\d+|[\d.,]*\d[{mark}](\d\d?|\d{{4,}}))[^\d.,]*$"


def parse_amount(text: str) -> float:
    """`parse` for a table's cell, which may have a currency sign, or brackets for a minus sign."""
    text = _CURRENCY.sub("", text, 1)
    return parse(f"-{text[1:-1]}" if text[:1] + text[-1:] == "()" else text)


def parse(text: str) -> float:
    """The value of a numeral, or NaN if it has none. A lone point or comma is a decimal mark."""
    text = text.translate(_ASCII).strip()
    top, slash, bottom = text.partition("/")
    if slash:
        divisor = _value(bottom)
        return _value(top) / divisor if divisor else math.nan
    return _value(text[:-1], shift=-2) if text.endswith("%") else _value(text)


def _value(text: str, shift: int = 0) -> float:
    text = text.strip()
    if not _PLAIN.fullmatch(text):
        if not (grouped := _GROUPED.fullmatch(text)):
            return math.nan
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    return float(Decimal(text).scaleb(shift) if shift else text)
