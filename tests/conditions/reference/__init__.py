"""Conditions as release 5c4621a ran them, on the library cel-expr-python, with `caller` and formulas added.

This is the oracle for what an expression means. It has no limits but the library's own.
Do not change it to follow the product.
"""
