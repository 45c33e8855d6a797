"""This package draws figures, which needs the `plot` extra."""

from kibitz.errors import import_extra


def require_plot_extra() -> None:
    for module in ("matplotlib", "noto_cjk_sans_otc"):
        import_extra(module, "plot")
