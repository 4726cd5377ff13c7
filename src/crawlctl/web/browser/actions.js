// Scrolling and clicking, and keeping what a list shows and then removes. It runs beside page.js.

const actions = (() => {
  const STEP = 0.8; // of a window, so that every row is in one
  const LEAST_BOX = 80; // pixels of height; a lower scrolling box is no list
  const FRAME_MS = 100; // to wait for one, should the browser draw none
  const DRAWING_MS = 400; // for a list that draws its rows only once scrolling has stopped
  const MOST_KEPT = 100_000; // links, rows and texts, each
  const PLACEHOLDER = /^\s*(loading[\w\s]{0,20})?[.…\s]*$/i;

  let options; // see `begin`
  let trees = [document];
  const all = (selector) => trees.flatMap((tree) => [...tree.querySelectorAll(selector)]);
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const frame = () => Promise.race([new Promise(requestAnimationFrame), sleep(FRAME_MS)]);

  // What has been shown.

  const links = new Map(); // by URL
  const rows = []; // copies of the matches of --each, in the order in which they came
  const rowOf = new WeakMap(); // by element
  const texts = new Set();
  let mostElements = 0;
  let linksBefore = 0;

  const urlOf = (link) => URL.parse(link.getAttribute("href"), document.baseURI)?.href;

  function keepLink(url, text = "", rel = "") {
    if (url && !links.has(url) && links.size < MOST_KEPT) links.set(url, { text, rel });
  }

  // Some lists fill the same elements with other records, and some records change as time passes.
  function identityOf(element, hrefs) {
    if (!hrefs) return element.textContent;
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (walker.nextNode() && !walker.currentNode.data.trim());
    return hrefs + walker.currentNode.parentNode.textContent;
  }

  function keepRow(element) {
    const hrefs = [element, ...element.querySelectorAll("a")]
      .map((link) => link.getAttribute("href"))
      .filter((href) => href && !/^(#!?$|javascript:)/.test(href))
      .join(" ");
    const [content, identity] = [element.textContent + hrefs, identityOf(element, hrefs)];
    let row = rowOf.get(element);
    if (!row || (row.identity !== identity && !row.isClicked)) {
      if (PLACEHOLDER.test(content) || rows.length >= MOST_KEPT) return;
      rowOf.set(element, (row = { identity }));
      rows.push(row);
    }
    if (row.content === content) return;
    const ancestors = [];
    for (let e = element.parentNode; e; e = e.parentElement) ancestors.push(e);
    Object.assign(row, { content, ancestors, copy: element.cloneNode(true) });
  }

  function remember() {
    for (const link of all("a[href]")) keepLink(urlOf(link), link.textContent, link.rel);
    if (options.each) all(options.each).forEach(keepRow);
  }

  function textsBeyond(known) {
    const found = new Set();
    for (const tree of trees) {
      const walker = document.createTreeWalker(tree, NodeFilter.SHOW_TEXT);
      while (walker.nextNode()) if (!known.has(walker.currentNode.data)) found.add(walker.currentNode.data);
    }
    return found;
  }

  function noteTexts(known) {
    for (const text of textsBeyond(known)) if (known.size < MOST_KEPT) known.add(text);
  }

  // A clock, or a button's own label, changes a text or two without any record having come.
  function hasNews() {
    trees = page.trees();
    remember();
    return links.size > linksBefore || all("*").length > mostElements || textsBeyond(texts).size > 2;
  }

  function takeStock() {
    trees = page.trees();
    remember();
    noteTexts(texts);
    mostElements = Math.max(mostElements, all("*").length);
    linksBefore = links.size;
  }

  // A list that is gone, made anew without its content, so that --each matches its rows again.
  const rebuiltAs = new Map();
  function rebuilt([element, ...above]) {
    if (!element || element instanceof ShadowRoot) return document.body;
    if (element.isConnected) return element;
    if (!rebuiltAs.has(element)) rebuiltAs.set(element, rebuilt(above).appendChild(element.cloneNode()));
    return rebuiltAs.get(element);
  }

  function putBackRows() {
    const shown = all(options.each);
    const live = new Set(shown.map((element) => rowOf.get(element)));
    const contents = new Set([...live].map((row) => row?.content));
    const firstIn = new Map(shown.toReversed().map((element) => [element.parentNode, element]));
    for (const row of rows) {
      if (contents.has(row.content)) continue;
      contents.add(row.content);
      const [own] = row.ancestors;
      const parent = own.isConnected ? own : (shown[0]?.parentNode ?? rebuilt(row.ancestors));
      parent.insertBefore(row.copy, firstIn.get(parent) ?? null);
    }
  }

  function hiddenLinks(kept) {
    const list = Object.assign(document.createElement("nav"), { hidden: true });
    for (const [href, { text, rel }] of kept) {
      const link = Object.assign(document.createElement("a"), { href, text });
      if (rel) link.rel = rel;
      list.append(link);
    }
    return list;
  }

  // Scrolling.

  let boxes = [];
  const stuckAt = new WeakMap(); // the height at which a box would not move, as a reversed one
  const canMove = (box) =>
    box.scrollHeight - box.clientHeight - box.scrollTop > 2 && stuckAt.get(box) !== box.scrollHeight;

  function findBoxes() {
    const root = document.scrollingElement;
    const scrolls = (e) =>
      e.clientHeight >= LEAST_BOX &&
      e.scrollHeight > e.clientHeight &&
      /auto|scroll/.test(getComputedStyle(e).overflowY);
    // The window comes last, and an inner box before the one around it.
    boxes = [...all("*").filter((e) => e !== root && scrolls(e)).reverse(), root ?? []].flat();
  }

  // Whether the lower edge shows only the spacer that stands for rows which are not drawn.
  function isBlank(box) {
    const isWindow = box === document.scrollingElement;
    const whole = new DOMRect(0, 0, innerWidth, innerHeight);
    const { left, top, width, height } = isWindow ? whole : box.getBoundingClientRect();
    return [0.85, 0.9, 0.95].every((down, n) => {
      const hit = document.elementFromPoint(left + (width * (n + 1)) / 4, top + height * down);
      return hit?.offsetHeight >= height && !hit.matches("p, pre, td, img, canvas, iframe");
    });
  }

  // A virtual list may show blank space or placeholders for as long as it is being scrolled.
  const drawn = new Set();
  async function awaitRows() {
    const end = performance.now() + DRAWING_MS;
    while (textsBeyond(drawn).size < 2 && performance.now() < end) await sleep(DRAWING_MS / 10);
    noteTexts(drawn);
  }

  async function step() {
    const box = boxes.find(canMove);
    if (!box) return nudge(), false;
    if (box !== document.scrollingElement)
      box.scrollIntoView({ block: "nearest", behavior: "instant" });
    let hasChanged = false;
    const observer = new MutationObserver(() => (hasChanged = true));
    observer.observe(box, { subtree: true, childList: true, characterData: true });
    const before = box.scrollTop;
    box.scrollBy({ top: Math.min(box.clientHeight, innerHeight) * STEP, behavior: "instant" });
    if (box.scrollTop <= before) stuckAt.set(box, box.scrollHeight);
    await frame();
    await frame();
    observer.disconnect();
    if (hasChanged || isBlank(box)) await awaitRows();
    remember();
    return boxes.some(canMove);
  }

  // The page may be too short to scroll, or a throttled handler may have missed the last event.
  function nudge() {
    for (const box of boxes) if (box !== document.scrollingElement) box.dispatchEvent(new Event("scroll"));
    document.dispatchEvent(new Event("scroll", { bubbles: true }));
  }

  // Clicking. A match is spent from its click until that is seen to have brought something.

  let spent = []; // for each selector, a WeakSet
  const spentPlaces = new Set(); // for matches that each click draws anew
  let last = null;
  let beforeLeaving = null; // the HTML, if a click has had another page drawn in this one's place
  let isSubmitting = false;
  let lack = null;

  const isClickable = (e) =>
    e.checkVisibility({ visibilityProperty: true }) &&
    !e.matches(":disabled, [aria-disabled=true], [aria-expanded=true], [open] > summary");

  // Later selectors go first: with `.tab` and `.more`, each tab's list is loaded to its end.
  function nextTarget() {
    for (const [rank, selector] of [...options.click.entries()].reverse())
      for (const [index, element, { length }] of all(selector).map((e, n, list) => [n, e, list])) {
        const place = [rank, index, length].join();
        if (!spent[rank].has(element) && !spentPlaces.has(place) && isClickable(element))
          return { element, rank, place, hasOthers: length > 1 };
      }
    return null;
  }

  function renewTargets() {
    spentPlaces.clear();
    spent = spent.map((elements, rank) => (rank > last.rank ? new WeakSet() : elements));
    spent[last.rank].delete(last.element);
  }

  // Some routers draw the other page although the browser has refused to go there.
  function checkThatItStays() {
    if (!last?.hasRouted || last.element.isConnected || beforeLeaving) return;
    beforeLeaving = last.html;
    if (last.hasOthers) lack = "A match of --click led to another page, so later ones were not clicked.";
  }

  function press(element) {
    const how = { bubbles: true, cancelable: true, composed: true, isPrimary: true };
    for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"])
      element.dispatchEvent(new PointerEvent(type, how));
  }

  const placeOf = ({ pathname, hash }) => pathname + (hash.match(/^#[/!][^?]*/) ?? "");

  // The page may change its query, as lists do. Any other place becomes a link.
  function onNavigate(event) {
    const url = new URL(event.destination.url);
    if (event.destination.sameDocument && placeOf(url) === placeOf(location)) return;
    event.preventDefault();
    if (!isSubmitting && !event.formData && event.downloadRequest === null) keepLink(url.href);
    if (last && event.destination.sameDocument) last.hasRouted = true;
    isSubmitting = false;
  }

  function onSubmit(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
    lack = "A match of --click would submit a form, which is never done.";
  }

  // A script's form.submit() fires only this, and then navigates.
  const onFormData = () => (isSubmitting = true);

  function forbidForms() {
    for (const tree of [self, ...trees.slice(1)]) {
      tree.addEventListener("submit", onSubmit, true);
      tree.addEventListener("formdata", onFormData, true);
    }
  }

  function isSelector(text) {
    try {
      return document.querySelector(text), true;
    } catch {
      return false;
    }
  }

  return {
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
      last = { ...target, length: document.body.textContent.length, html: page.html() };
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
      if (beforeLeaving) return beforeLeaving.replace(/(<\/body>)?<\/html>$/, (end) => hiddenLinks(links).outerHTML + end);
      trees = page.trees();
      remember();
      if (options.each) putBackRows();
      for (const link of all("a[href]")) links.delete(urlOf(link));
      if (links.size) document.body.append(hiddenLinks(links));
      return page.html();
    },
  };
})();
