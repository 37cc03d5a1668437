"""The panel's colours and type."""

import omni.ui as ui


def _color(rgb: int) -> int:
    """omni.ui packs colours as 0xAABBGGRR."""
    return 0xFF000000 | int.from_bytes(rgb.to_bytes(3, "big"), "little")


BACKGROUND, CARD, FIELD, LINE = (_color(rgb) for rgb in (0x16191D, 0x20252B, 0x121417, 0x343C46))
TEXT, MUTED, ACCENT, BRIGHT, ERROR = (_color(rgb) for rgb in (0xE6EAEF, 0x93A0AE, 0x2F7FE8, 0x5AA2FF, 0xFF8A80))
_INPUT = {"background_color": FIELD, "color": TEXT, "border_radius": 4, "font_size": 15, "padding": 5}
STYLE = {
    "Label": {"color": TEXT, "font_size": 15},
    "Label::title": {"font_size": 26},
    "Label::heading": {"font_size": 18},
    "Label::figure": {"font_size": 30, "color": BRIGHT},
    "Label::muted": {"color": MUTED, "font_size": 14},
    "Label::error": {"color": ERROR},
    "Rectangle::page": {"background_color": BACKGROUND},
    "Rectangle::card": {"background_color": CARD, "border_radius": 8},
    "Rectangle::well": {"background_color": FIELD, "border_radius": 6},
    "Rectangle::drop": {"background_color": FIELD, "border_radius": 6, "border_color": LINE, "border_width": 1},
    "Button": {"background_color": LINE, "border_radius": 5, "padding": 6, "margin": 0},
    "Button:hovered": {"background_color": _color(0x46515E)},
    "Button:disabled": {"background_color": _color(0x272D34)},
    "Button::primary": {"background_color": ACCENT},
    "Button::primary:hovered": {"background_color": BRIGHT},
    "Button::primary:disabled": {"background_color": _color(0x272D34)},
    "Button::tab": {"background_color": BACKGROUND},
    "Button::tab:checked": {"background_color": CARD},
    "Button::tab:hovered": {"background_color": CARD},
    "Button.Label": {"color": TEXT, "font_size": 15},
    "Button.Label:disabled": {"color": _color(0x5D6772)},
    "Button.Label::tab": {"color": MUTED, "font_size": 16},
    "Button.Label::tab:checked": {"color": TEXT},
    "Field": _INPUT,
    "ComboBox": {**_INPUT, "secondary_color": FIELD, "selected_color": ACCENT},
    "Slider": {**_INPUT, "padding": 3, "secondary_color": _color(0x24518C), "draw_mode": ui.SliderDrawMode.FILLED},
    "CheckBox": {"background_color": FIELD, "color": BRIGHT, "border_radius": 3, "font_size": 16},
    "ProgressBar": {
        "color": ACCENT,
        "background_color": FIELD,
        "secondary_color": 0,
        "border_radius": 3,
        "font_size": 1,
    },
    "Tooltip": {"background_color": FIELD, "color": TEXT, "border_radius": 4},
}
