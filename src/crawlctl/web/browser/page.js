// Runs before each document, in a world of its own, which the page's scripts cannot change.

self.page = {
  targets: [], // where scripts have tried to send the browser
  posts: false,
  onNavigate: null, // once it is set, it is told of navigations in place of `targets`

  // The document and its open shadow roots.
  trees() {
    const trees = [document];
    for (const tree of trees)
      for (const { shadowRoot } of tree.querySelectorAll("*")) if (shadowRoot) trees.push(shadowRoot);
    return trees;
  },

  look(selector, isWholePicture) {
    if (isWholePicture) for (const e of document.querySelectorAll("[loading]")) e.loading = "eager";
    const isLoaded = document.readyState === "complete";
    const isReady = isLoaded && (!selector || !!document.querySelector(selector));
    return [isReady, location.href, page.targets.splice(0, 10)];
  },

  height: () => document.scrollingElement?.scrollHeight ?? 0,
  hasPosted: () => page.posts,

  serialize(limit) {
    self.actions?.putBack();
    const shadowRoots = page.trees().slice(1);
    const root = document.documentElement;
    let html = root?.outerHTML ?? "";
    if (shadowRoots.length) {
      const inner = root.getHTML({ shadowRoots });
      html = root.cloneNode().outerHTML.replace(/<[^<]*$/, (endTag) => inner + endTag);
    }
    html = (document.doctype ? "<!DOCTYPE html>" : "") + html;
    return html.slice(0, limit + 1).toWellFormed();
  },
};

if (top === self && location.protocol.startsWith("http")) {
  // These two outlive the tab's previous page.
  self.name = "";
  try {
    sessionStorage.clear();
  } catch {} // a sandboxed document has none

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
