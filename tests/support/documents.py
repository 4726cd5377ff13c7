"""Small PDF and Word files, written out by hand."""

import hashlib
import io
import zipfile

FONTS = {"plain": "Helvetica", "bold": "Helvetica-Bold", "mono": "Courier"}
W = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)
PICTURE = "q 500 0 0 700 50 50 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 80> EI Q\n"
# The characters beyond ASCII that the fonts can draw. They take the codes from 192 on.
OTHERS = "•é\ufb01\ufb03这是一个很长的中文段落。"

_PASSWORD_PADDING = bytes.fromhex(
    "28BF4E5E4E758A4164004E56FFFA01082E2E00B6D0683E802F0CA9FE6453697A"
)


def shown(text, font="plain", size=10, rise=0):
    codes = bytes(192 + OTHERS.index(char) if char in OTHERS else ord(char) for char in text)
    return f"/{font} {size} Tf {rise} Ts <{codes.hex()}> Tj "


def at(x, y, *texts, **style):
    """One line, `y` points below the top. A text is a string, or `shown`'s arguments."""
    drawn = (shown(each, **style) if isinstance(each, str) else shown(*each) for each in texts)
    return f"BT {x} {792 - y} Td {''.join(drawn)}ET\n"


def lines(x, y, text, leading=12, **style):
    rows = enumerate(text.split("\n"))
    return "".join(at(x, y + number * leading, row, **style) for number, row in rows if row)


def pdf(*pages, info="", catalog="", page_entries="", outline=(), password=None):
    """Each page is a content stream, or None for one that is missing from the file.

    `outline` has (title, page index, children). With an empty `password` only the owner has one.
    """
    objects = [None, None, f"<<{info}>>"]
    key, trailer = (None, "") if password is None else _locked(password)

    def add(content):
        objects.append(content)
        return f"{len(objects)} 0 R"

    def stream(text):
        data = text.encode()
        if key:
            salt = (len(objects) + 1).to_bytes(3, "little") + bytes(2)
            data = _rc4(hashlib.md5(key + salt).digest()[:10], data)
        return add(f"<</Length {len(data)}>>\nstream\n{data.decode('latin-1')}\nendstream")

    def bookmarks(entries):
        after = ""
        for title, page, children in reversed(entries):
            first = f"/First {bookmarks(children)}" if children else ""
            entry = add(f"<</Title({title})/Dest[{kids[page]}/Fit]{first}{after}>>")
            after = f"/Next {entry}"
        return entry

    pairs = "".join(f"<{192 + code:x}><{ord(char):04x}>\n" for code, char in enumerate(OTHERS))
    meanings = stream(f"begincmap {len(OTHERS)} beginbfchar\n{pairs}endbfchar endcmap")
    font = f"/Type/Font/Subtype/Type1/Encoding/WinAnsiEncoding/ToUnicode {meanings}"
    fonts = "".join(f"/{name} " + add(f"<<{font}/BaseFont/{FONTS[name]}>>") for name in FONTS)
    entries = f"/Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<<{fonts}>>>>"
    kids = [
        "999 0 R" if page is None else add(f"<<{entries}{page_entries}/Contents {stream(page)}>>")
        for page in pages
    ]
    if outline:
        catalog += "/Outlines " + add(f"<</First {bookmarks(outline)}>>")
    objects[0] = f"<</Type/Catalog/Pages 2 0 R{catalog}>>"
    objects[1] = f"<</Type/Pages/Count {len(kids)}/Kids[{' '.join(kids)}]>>"
    file, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R/Info 3 0 R{trailer}>>\n"
    return f"{file}{table}{trailer}startxref\n{len(file)}\n%%EOF\n".encode("latin-1")


def _locked(password):
    """The key and the trailer's entries, by revision 2 of PDF's standard security handler."""
    padded, owner, file_id = (password.encode() + _PASSWORD_PADDING)[:32], b"o" * 32, b"i" * 16
    key = hashlib.md5(padded + owner + (-64).to_bytes(4, "little", signed=True) + file_id)
    key = key.digest()[:5]
    user = _rc4(key, _PASSWORD_PADDING)
    handler = f"/Filter/Standard/V 1/R 2/P -64/O<{owner.hex()}>/U<{user.hex()}>"
    return key, f"/Encrypt<<{handler}>>/ID[<{file_id.hex()}><{file_id.hex()}>]"


def _rc4(key, data):
    from cryptography.hazmat.decrepit.ciphers.algorithms import ARC4
    from cryptography.hazmat.primitives.ciphers import Cipher

    return Cipher(ARC4(key), None).encryptor().update(data)


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def part(root, content):
    office = "http://schemas.openxmlformats.org/officeDocument/2006"
    names = f'xmlns:w="{W}" xmlns:m="{office}/math" xmlns:r="{office}/relationships"'
    return f"<w:{root} {names}>{content}</w:{root}>"


def docx(body, styles="", parts=()):
    document = part("document", f"<w:body>{body}</w:body>")
    return zipped(
        {"word/document.xml": document, "word/styles.xml": part("styles", styles), **dict(parts)}
    )


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*contents, style=None):
    """Each content is markup, or the text of a plain run."""
    properties = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    runs = (each if each.startswith("<") else run(each) for each in contents)
    return f"<w:p>{properties}{''.join(runs)}</w:p>"
