"""Made-up text, for tests of how alike two pages are."""

LATIN = "eeeetttaaooiinnsshhrrdlcumwfgypbvk"


def prose(chance, paragraphs, letters=LATIN, space=" "):
    def sentence():
        words = ("".join(chance.choices(letters, k=chance.randint(2, 8))) for _ in range(14))
        return space.join(words) + "."

    return "".join(f"<p>{sentence()} {sentence()} {sentence()}</p>" for _ in range(paragraphs))
