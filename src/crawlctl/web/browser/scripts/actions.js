// What actions.py calls. It runs in the world of page.js, after shown.js, scrolling.js and
// clicking.js.

function isSelector(text) {
  try {
    document.querySelector(text);
    return true;
  } catch {
    return false;
  }
}

const actions = {
  begin(scroll, click, each) {
    options = { scroll, click: click.filter(isSelector), each: each && isSelector(each) && each };
    const unknown = click.find((selector) => !isSelector(selector));
    if (unknown) lack = `Chromium does not know the selector ${unknown} of --click.`;
    spent = options.click.map(() => new WeakSet());
    Object.assign(page, { actions, onNavigate });
    takeStock();
    noteTexts(drawn);
  },

  hasNews() {
    checkThatItStays();
    if (beforeLeaving) return true;
    const found = hasNews();
    if (found && last) renewTargets();
    return found;
  },

  canAct() {
    actions.hasNews();
    if (options.scroll) findBoxes();
    return !beforeLeaving && (boxes.some(canMove) || !!nextTarget());
  },

  prepare() {
    takeStock();
    forbidForms();
    if (options.scroll) findBoxes();
  },

  step,
  nudge,

  click() {
    const target = nextTarget();
    if (!target) return false;
    const { length } = document.body.textContent;
    last = { ...target, length, html: page.html(), texts: textsBeyond(new Set()) };
    spent[last.rank].add(last.element);
    spentPlaces.add(last.place);
    const row = options.each && rowOf.get(last.element.closest(options.each));
    if (row) row.isClicked = true;
    isSubmitting = false;
    press(last.element);
    return true;
  },

  // The second click of a switch hides what the first has shown.
  hasClosed: () =>
    document.body.textContent.length < last.length &&
    last.element.isConnected &&
    isClickable(last.element),
  reopen: () => press(last.element),

  lack: () => lack,
  isTarget: (element) => options.click.some((selector) => element.closest(selector)),

  // The page's HTML, with what it has shown and removed.
  html() {
    if (beforeLeaving)
      return beforeLeaving.replace(
        /(<\/body>)?<\/html>$/,
        (end) => hiddenLinks(links).outerHTML + end,
      );
    trees = page.trees();
    remember();
    if (options.each) putBackRows();
    for (const link of all("a[href]")) links.delete(urlOf(link));
    if (links.size) document.body.append(hiddenLinks(links));
    return page.html();
  },
};
