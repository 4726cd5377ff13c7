"""What all the batches in one worker share."""

from crawlctl.engine.browser.renderer import Renderer
from crawlctl.engine.browser.shared import SharedBrowser
from crawlctl.engine.context import ContextLoader, CrawlContext
from crawlctl.engine.heartbeat import Heartbeat, Session
from crawlctl.engine.login.keeper import LoginKeeper
from crawlctl.engine.login.shared import SharedLogin
from crawlctl.engine.memory import WorkerMemory
from crawlctl.engine.politeness.connections import ConnectionLimit
from crawlctl.engine.sender import Backpressure, Sender
from crawlctl.engine.visit.footprint import Backlog
from crawlctl.engine.visit.scraper import Scraper
from crawlctl.engine.visit.suspects import Suspects
from crawlctl.engine.visit.visit import VisitTools
from crawlctl.reading.reader import Reader
from crawlctl.store.database import ClaimLost, Database
from crawlctl.web.http.client import HttpClient


class Services:
    def __init__(
        self,
        database: Database,
        http: HttpClient,
        heartbeat: Heartbeat,
        connections: ConnectionLimit,
        browser: SharedBrowser | None = None,
        *,
        allows_code: bool = False,
    ) -> None:
        self.database = database
        self.http = http
        self.heartbeat = heartbeat
        self.connections = connections
        self.browser = browser  # only in a browser worker
        self.allows_code = allows_code
        self.reader = Reader()
        self.memory = WorkerMemory()
        self.suspects = Suspects(database)
        self.contexts = ContextLoader(database)

    async def load_crawl_to_visit(self, crawl_id: int) -> CrawlContext:
        """Raises ClaimLost if it is deleted, or if it has a spider that this worker may not run."""
        crawl = await self.contexts.load(crawl_id)
        if crawl.options.spider and not (self.allows_code and crawl.spider):
            raise ClaimLost
        return crawl

    def new_sender(
        self,
        crawl: CrawlContext,
        batch_id: int,
        session: Session,
        backpressure: Backpressure | None = None,
    ) -> Sender:
        return Sender(
            crawl, batch_id, session, self.database, self.http, self.connections, backpressure
        )

    def new_login_keeper(self, sender: Sender, batch_id: int) -> LoginKeeper:
        shared = SharedLogin(self.database, self.contexts, sender, sender.crawl.token(batch_id))
        return LoginKeeper(self.database, sender, self.reader, shared)

    def new_visit_tools(self, sender: Sender, batch_id: int, backlog: Backlog) -> VisitTools:
        renderer = None
        if sender.crawl.options.render:
            assert self.browser, "a crawl with --render runs on browser workers"
            renderer = Renderer(self.browser, sender, self.reader, self.heartbeat)
        scraper = Scraper(self.reader.pool, backlog)
        login = self.new_login_keeper(sender, batch_id)
        return VisitTools(
            self.database, sender, self.memory, backlog, self.reader, scraper, login, renderer
        )
