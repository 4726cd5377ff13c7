// Runs before each document, in a world of its own, which the page's scripts cannot change.

const page = {
  LOAD_MORE:
    /^(load more|show more results|mehr laden|charger plus|cargar más|carregar mais|carica altr|meer laden|загрузить ещ|加载更多|さらに読み込む)/i,
  targets: [], // where scripts have tried to send the browser
  posts: false,
  files: new Set(),
  actions: null, // see actions.js
  onNavigate: null, // once it is set, it is told of navigations in place of `targets`

  // The document and its open shadow roots.
  trees() {
    const trees = [document];
    for (const tree of trees)
      for (const { shadowRoot } of tree.querySelectorAll("*"))
        if (shadowRoot) trees.push(shadowRoot);
    return trees;
  },

  look(selector, isWholePicture) {
    if (isWholePicture) for (const e of document.querySelectorAll("[loading]")) e.loading = "eager";
    const isLoaded = document.readyState === "complete";
    const isReady = isLoaded && (!selector || !!document.querySelector(selector));
    return [isReady, location.href, page.targets.splice(0, 10)];
  },

  // A selector for the buttons that would load more of a list, if --click has passed any over.
  moreButtons() {
    const isMore = (e) => page.LOAD_MORE.test(e.textContent.trim().slice(0, 50));
    const kinds = "button, [role=button], a:not([href]), a[href='#'], a[href^='javascript:']";
    const button = [...document.querySelectorAll(kinds)].find(
      (e) =>
        isMore(e) && e.checkVisibility() && !e.matches(":disabled") && !page.actions?.isTarget(e),
    );
    if (!button) return null;
    const isPlain = (name) => /^[a-z][\w-]{0,40}$/i.test(name);
    const own = (e) =>
      isPlain(e.id)
        ? `#${e.id}`
        : [e.localName, ...e.classList].filter(isPlain).slice(0, 3).join(".");
    const path = [];
    for (let e = button; e && path.length < 5; e = e.parentElement) {
      path.unshift(own(e) || "*");
      if ([...document.querySelectorAll(path.join(">"))].every(isMore)) return path.join(">");
    }
    return "";
  },

  height: () => document.scrollingElement?.scrollHeight ?? 0,
  loaded() {
    page.noteFiles(page.observer.takeRecords());
    return [...page.files];
  },

  noteFiles(entries) {
    for (const { name, initiatorType } of entries)
      if (!/^(fetch|xmlhttprequest|img)$/.test(initiatorType)) page.files.add(name.split("#")[0]);
  },

  hasPosted: () => page.posts,

  html() {
    const shadowRoots = page.trees().slice(1);
    const root = document.documentElement;
    let html = root?.outerHTML ?? "";
    if (shadowRoots.length) {
      const inner = root.getHTML({ shadowRoots });
      html = root.cloneNode().outerHTML.replace(/<[^<]*$/, (endTag) => inner + endTag);
    }
    return (document.doctype ? "<!DOCTYPE html>" : "") + html;
  },

  serialize(limit) {
    let html;
    try {
      html = page.actions?.html();
    } catch {} // as in a document with no <body>
    return (html ?? page.html()).slice(0, limit + 1).toWellFormed();
  },
};

if (top === self && location.protocol.startsWith("http")) {
  // These two outlive the tab's previous page.
  self.name = "";
  try {
    sessionStorage.clear();
  } catch {} // a sandboxed document has none

  page.observer = new PerformanceObserver((list) => page.noteFiles(list.getEntries()));
  page.observer.observe({ type: "resource" });

  // A navigation that begins stops the parser even if it is then refused, so it must not begin.
  navigation.addEventListener("navigate", (event) => {
    if (!event.destination.sameDocument) event.preventDefault();
    if (page.onNavigate) return page.onNavigate(event);
    if (event.destination.sameDocument || event.downloadRequest !== null) return;
    if (event.formData) page.posts = true;
    // A refresh stays a link, as it is without a browser.
    else if (!document.querySelector("meta[http-equiv=refresh i][content*=url i]"))
      page.targets.push(event.destination.url);
  });
}
