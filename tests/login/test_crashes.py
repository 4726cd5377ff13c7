import threading

from tests.support.crawling import Run, Stack, kill, supervisor_of, until
from tests.support.members import Members
from tests.support.site import Reply


def test_another_worker_logs_in_when_the_one_at_it_dies(site, tmp_path):
    members = Members(site, pages=200, login="/login")
    members.expire_after = {100}
    site.route("/welcome", Reply(), Reply(wait=threading.Event()), Reply())
    with Stack(tmp_path / "home") as stack:
        crawl = stack.start(site.url(), per_origin=8, **members.options)
        until(lambda: site.count("/welcome") == 2)
        ((holder,),) = stack.sql(
            "SELECT w.name FROM login JOIN batch b ON b.id = holder "
            "JOIN worker w ON w.id = b.worker_id"
        )
        kill(supervisor_of(stack).pid, int(holder.partition("@")[0]))
        assert stack.status_at_end(crawl.name).counts["fetched"] == 201
        assert set(Run(crawl).outcomes().values()) == {"fetched"}
    assert members.tries == [True] * 3
