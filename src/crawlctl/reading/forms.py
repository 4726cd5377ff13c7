"""Finding a page's login form, and what a browser would send for it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import webencodings
from lxml.etree import Element

from crawlctl.reading.encoding import decode_html
from crawlctl.reading.selectors.trees import parse_html
from crawlctl.rules.urls import resolve, without_fragment

MAX_FORMS = 100
MAX_FIELDS = 1000  # of one form

_NEVER_SENT = ("button", "reset", "file")
_BUTTONS = ("submit", "image")
_NOT_TYPED_IN = ("hidden", "checkbox", "radio", *_BUTTONS)
_NEWLINE = re.compile(r"\r\n?|\n")
_REGISTERS = re.compile(r"new-password|regist|sign.?up|\bjoin|create.?account", re.IGNORECASE)


class Field(NamedTuple):
    name: str
    type: str
    value: str | None  # None if a browser would leave it out


class Form(NamedTuple):
    action: str | None  # None unless it is http(s)
    method: str
    is_multipart: bool
    encoding: str
    fields: list[Field]
    registers: bool  # it seems to make an account

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(field.name for field in self.fields))

    @property
    def typed_names(self) -> list[str]:
        """Of the fields that a person would type in."""
        return list(dict.fromkeys(f.name for f in self.fields if f.type not in _NOT_TYPED_IN))

    @property
    def passwords(self) -> list[str]:
        return [field.name for field in self.fields if field.type == "password"]

    def filled(self, given: Mapping[str, str]) -> list[tuple[str, str]]:
        """In the form's order. A button that is given is pressed in place of the first."""
        has_button = any(f.type in _BUTTONS and f.name in given for f in self.fields)
        left, pairs = dict(given), []
        for name, kind, value in self.fields:
            if name in left:
                pairs.append((name, left.pop(name)))
            elif not (name in given or value is None or (has_button and kind in _BUTTONS)):
                is_charset = kind == "hidden" and name.lower() == "_charset_"
                pairs.append((name, self.encoding if is_charset else _NEWLINE.sub("\r\n", value)))
        return pairs


def login_form(
    url: str, content_type: str | None, body: bytes, names: Sequence[str]
) -> Form | None:
    """The one with most of these fields. Of equals, a login asks for one password and no more."""
    text, encoding = decode_html(body, content_type)
    elements = [e for root in parse_html(text, may_be_huge=True).roots for e in root.iter(Element)]
    bases = (element.get("href") for element in elements if element.tag == "base")
    base = resolve(next(filter(None, bases), ""), url) or url
    forms = [
        _form(form, controls, url, base, encoding) for form, controls in _controls(elements).items()
    ]

    def fit(form: Form) -> tuple[int, ...]:
        left_empty = set(form.typed_names).difference(names)
        asks = len(form.passwords) == 1, bool(form.passwords)
        return len(set(names) & set(form.names)), *asks, not form.registers, -len(left_empty)

    fitting = (form for form in forms if form.passwords or not set(names).isdisjoint(form.names))
    return max(fitting, key=fit, default=None)


def _controls(elements: Sequence[Element]) -> dict[Element, list[Element]]:
    """By form. A control belongs to the form that it names, or else to the last one before it.

    That is the one around it, unless the parser has closed the form early, as in a table.
    """
    forms = [element for element in elements if element.tag == "form"][:MAX_FORMS]
    controls: dict[Element, list[Element]] = {form: [] for form in forms}
    by_id = {form.get("id"): form for form in reversed(forms)}
    last = None
    for element in elements:
        if element.tag == "form":
            last = element
        elif element.tag in ("input", "button", "select", "textarea"):
            owner = by_id.get(element.get("form")) if element.get("form") else last
            if owner in controls and len(controls[owner]) < MAX_FIELDS:
                controls[owner].append(element)
    return controls


def _form(form: Element, controls: list[Element], url: str, base: str, encoding: str) -> Form:
    controls = [control for control in controls if not _is_disabled(control)]
    button = next((control for control in controls if _type(control) in _BUTTONS), None)

    def setting(name: str) -> str:
        """The button that Enter presses may override the form's."""
        own = None if button is None else button.get(f"form{name}")
        return (form.get(name, "") if own is None else own).strip()

    accepted = filter(None, map(webencodings.lookup, form.get("accept-charset", "").split()))
    encoding = next((known.name for known in accepted), encoding)
    action = resolve(setting("action"), base, encoding) if setting("action") else url
    hints = (
        setting("action"),
        form.get("id", ""),
        *(control.get("autocomplete", "") for control in controls),
        "" if button is None else f"{button.get('value', '')} {button.text or ''}",
    )
    return Form(
        action=action and without_fragment(action),
        method=setting("method").upper() or "GET",
        is_multipart=setting("enctype").lower() == "multipart/form-data",
        encoding="utf-8" if encoding.startswith("utf") else encoding,
        fields=[field for control in controls for field in _fields(control, control is button)],
        registers=bool(_REGISTERS.search(" ".join(hints))),
    )


def _is_disabled(control: Element) -> bool:
    return any(e.get("disabled") is not None for e in (control, *control.iterancestors("fieldset")))


def _type(control: Element) -> str:
    default = {"input": "text", "button": "submit"}.get(str(control.tag))
    return control.get("type", default).strip().lower() if default else str(control.tag)


def _fields(control: Element, is_pressed: bool) -> Iterator[Field]:
    name, kind, value = control.get("name", ""), _type(control), control.get("value")
    if kind == "image" and is_pressed:
        yield from (Field(f"{name}.{axis}".removeprefix("."), kind, "0") for axis in "xy")
    elif not name or kind in _NEVER_SENT:
        return
    elif kind in _BUTTONS:
        yield Field(name, kind, (value or "") if is_pressed else None)
    elif kind in ("checkbox", "radio"):
        is_checked = control.get("checked") is not None
        yield Field(name, kind, ("on" if value is None else value) if is_checked else None)
    elif kind == "select":
        yield Field(name, kind, _selected(control))
    else:
        yield Field(name, kind, (control.text if kind == "textarea" else value) or "")


def _selected(select: Element) -> str | None:
    options = list(select.iter("option"))
    chosen = [option for option in options if option.get("selected") is not None] or options[:1]
    return chosen[-1].get("value", " ".join((chosen[-1].text or "").split())) if chosen else None
