import socket

from crawlctl.cli.demo_site import address_for_workers, sample_site


def test_the_site_is_served_where_the_database_sees_us(stack):
    """As in a container, whose own address is not the loopback of the workers."""
    with socket.create_server(("127.0.0.1", 0)) as database, socket.socket() as connection:
        connection.bind(("127.0.0.7", 0))
        connection.connect(database.getsockname())
        address = address_for_workers(connection.fileno())
    with sample_site(address) as url:
        assert url.startswith("http://127.0.0.7:")
        assert stack.crawl(url, max_pages=2).status.counts["fetched"] == 2


def test_a_database_on_a_unix_socket_means_loopback():
    with socket.socket(socket.AF_UNIX) as connection:
        assert address_for_workers(connection.fileno()) == "127.0.0.1"
