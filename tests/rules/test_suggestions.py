from crawlctl.rules.access.posts import MAX_FLAGS
from crawlctl.rules.suggestions import suggested, to_allow_posts, to_click


def test_each_suggested_flag_is_read_back_once():
    posts = ["https://app.test/graphql", "https://app.test/p/12/stock"]
    details = [to_allow_posts(posts), to_allow_posts(posts[:1]), to_click("ul>button.more")]
    assert suggested(details, "--allow-post") == "--allow-post /graphql --allow-post '/p/*/stock'"
    assert suggested(details, "--click") == "--click 'ul>button.more'"


def test_only_the_first_few_are_named():
    details = [to_click(f".more-{number}") for number in range(MAX_FLAGS + 1)]
    assert suggested(details, "--click").count("--click") == MAX_FLAGS


def test_a_sentence_that_only_mentions_the_flag_suggests_no_value():
    details = ["A match of --click would submit a form, which is never done. (And 1 more.)"]
    assert suggested(details, "--click") == "--click"
