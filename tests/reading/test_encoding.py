import pytest
import webencodings

from crawlctl.reading.encoding import decode_as, decode_html


@pytest.mark.parametrize(
    ("charset", "body", "text", "encoding"),
    [
        ("iso-8859-1", "\ufeffé".encode(), "é", "utf-8"),
        ("utf-8", "\ufeffé".encode("utf-16-be"), "é", "utf-16be"),
        ("utf8", "é".encode(), "é", "utf-8"),
        ('"UTF-8"', b"\xff", "\ufffd", "utf-8"),
        ("gb2312", "镕😀".encode("gb18030"), "镕😀", "gbk"),
        ("latin1", b"\x80\x81", "€\x81", "windows-1252"),
        ("sjis", b"\x87\x40", "①", "shift_jis"),
        ("euc-jp", b"\xad\xa1", "①", "euc-jp"),
        ("koi8-r", b"<meta charset=utf-8>\xd1", "<meta charset=utf-8>я", "koi8-r"),
        ("nonsense", b"<meta charset=koi8-r>\xd1", "<meta charset=koi8-r>я", "koi8-r"),
        ("utf-7", b"+ADw-", "+ADw-", "utf-8"),
        ("", b"<?xml encoding='koi8-r'?>\xd1", "<?xml encoding='koi8-r'?>я", "koi8-r"),
    ],
)
def test_declarations_count_in_the_standards_order(charset, body, text, encoding):
    assert decode_html(body, f"text/html; charset={charset}") == (text, encoding)
    assert decode_as(body, encoding) == text


@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("utf-8", "né"),
        ("cp1252", "né"),
        ("cp1252", "Le café où nous étions déjà allés était fermé à Noël."),
        ("cp1252", "Größere Bäume würden über die Straße hängen, hieß es."),
        ("cp1252", "“It’s here” – he said… “it’s £5”"),
        ("cp1250", "Příští středu přijede náš učitel a řekne žákům, že škola končí dřív."),
        ("cp1251", "Это обычная страница на русском языке, без указания кодировки."),
        ("koi8-r", "Это обычная страница на русском языке, без указания кодировки."),
        ("cp932", "これは文字コードを宣言していない日本語のページです。"),
        ("euc_jp", "これは文字コードを宣言していない日本語のページです。"),
        ("iso2022_jp", "日本語のページ"),
        ("gbk", "这是一个没有声明编码的中文网页，我们需要自动检测。"),
        ("big5", "這是一個沒有宣告編碼的中文網頁，我們需要自動偵測。"),
        ("cp949", "이것은 인코딩을 선언하지 않은 한국어 페이지입니다."),
    ],
)
def test_an_undeclared_encoding_is_detected(codec, text):
    page = "<div class=menu></div>" * 2000 + f"<p>{text}</p>"
    assert decode_html(page.encode(codec), "text/html")[0][-100:] == page[-100:]


def test_one_stray_byte_leaves_a_page_utf8():
    assert decode_html("é".encode() * 20 + b"\xc3", None) == ("é" * 20 + "\ufffd", "utf-8")


def test_a_late_declaration_in_a_script_does_not_count():
    body = b" " * 2000 + b"<script>'<meta charset=koi8-r>'</script><meta charset=latin2>"
    assert decode_html(body, None)[1] == "iso-8859-2"


def test_every_label_decodes_any_bytes_to_valid_text():
    for label in [*webencodings.LABELS, "unknown", "\ud800"]:
        assert decode_as(bytes(range(256)), label).encode()
