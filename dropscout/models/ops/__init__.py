"""Operations whose fastest back end depends on the device."""

from dropscout.models.ops.products import Dense, dense, linear, product, summed_outer_products

__all__ = ["Dense", "dense", "linear", "product", "summed_outer_products"]
