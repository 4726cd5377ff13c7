// Scrolling and clicking, and keeping what a list shows and then removes. It runs beside page.js.

self.actions = (() => {
  const STEP = 0.8; // of a window, so that every row is in one
  const LEAST_BOX = 80; // pixels of height; a lower scrolling box is no list
  const FRAME_MS = 100; // to wait for one, should the browser draw none
  const BLANK_MS = 300; // for a list that draws its rows only once scrolling has stopped
  const MOST_KEPT = 100_000; // links, rows and texts, each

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

  function keepRow(element) {
    const text = element.textContent;
    const hrefs = [element, ...element.querySelectorAll("a")].map((e) => e.getAttribute("href"));
    const identity = hrefs.join("") || text;
    let row = rowOf.get(element);
    // Some lists fill the same elements with other records. But a click may unfold its own.
    if (!row || (row.identity !== identity && !row.isClicked)) {
      if (!text.trim() || rows.length >= MOST_KEPT) return;
      rowOf.set(element, (row = { identity }));
      rows.push(row);
    }
    const content = text + hrefs.join(" ");
    if (row.content !== content)
      Object.assign(row, { content, copy: element.cloneNode(true), parent: element.parentNode });
  }

  function remember() {
    for (const link of all("a[href]")) keepLink(urlOf(link), link.textContent, link.rel);
    if (options.each) all(options.each).forEach(keepRow);
  }

  function newTexts() {
    const found = new Set();
    for (const tree of trees) {
      const walker = document.createTreeWalker(tree, NodeFilter.SHOW_TEXT);
      while (walker.nextNode()) found.add(walker.currentNode.data);
    }
    return [...found].filter((text) => !texts.has(text));
  }

  // A clock, or a button's own label, changes a text or two without any record having come.
  function hasNews() {
    trees = page.trees();
    remember();
    return links.size > linksBefore || all("*").length > mostElements || newTexts().length > 2;
  }

  function takeStock() {
    trees = page.trees();
    remember();
    for (const text of newTexts()) if (texts.size < MOST_KEPT) texts.add(text);
    mostElements = Math.max(mostElements, all("*").length);
    linksBefore = links.size;
  }

  function putBackRows() {
    const shown = all(options.each);
    const live = new Set(shown.map((element) => rowOf.get(element)));
    const contents = new Set([...live].map((row) => row?.content));
    const firstIn = new Map(shown.toReversed().map((element) => [element.parentNode, element]));
    for (const row of rows) {
      if (contents.has(row.content)) continue;
      contents.add(row.content);
      const parent = row.parent.isConnected ? row.parent : shown[0]?.parentNode;
      (parent ?? document.body).insertBefore(row.copy, firstIn.get(parent) ?? null);
    }
  }

  function putBackLinks() {
    for (const link of all("a[href]")) links.delete(urlOf(link));
    if (!links.size) return;
    const list = Object.assign(document.createElement("nav"), { hidden: true });
    for (const [href, { text, rel }] of links) {
      const link = Object.assign(document.createElement("a"), { href, text });
      if (rel) link.rel = rel;
      list.append(link);
    }
    document.body.append(list);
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

  async function step() {
    const box = boxes.find(canMove);
    if (!box) {
      document.dispatchEvent(new Event("scroll", { bubbles: true }));
      return false;
    }
    if (box !== document.scrollingElement) box.scrollIntoView({ block: "nearest", behavior: "instant" });
    let observer;
    const changed = new Promise((resolve) => (observer = new MutationObserver(resolve)));
    observer.observe(box, { subtree: true, childList: true, characterData: true });
    const before = box.scrollTop;
    box.scrollBy({ top: Math.min(box.clientHeight, innerHeight) * STEP, behavior: "instant" });
    if (box.scrollTop <= before) stuckAt.set(box, box.scrollHeight);
    await frame();
    await frame();
    if (isBlank(box)) await Promise.race([changed, sleep(BLANK_MS)]);
    observer.disconnect();
    remember();
    return boxes.some(canMove);
  }

  // Clicking. A match is clicked again and again, and the next one once that brings nothing.

  let last = null;
  let isSubmitting = false;

  const isClickable = (e) =>
    e.checkVisibility({ visibilityProperty: true }) &&
    !e.matches(":disabled, [aria-disabled=true], [aria-expanded=true], [open] > summary");

  function nextTarget() {
    const matches = options.click.length ? all(options.click.join()) : [];
    // Where the last one has gone, the next has moved up to its place.
    const isSpent = last && !last.hasBrought && matches.length >= last.matches;
    const from = (last?.index ?? 0) + (isSpent ? 1 : 0);
    const index = matches.findIndex((element, n) => n >= from && isClickable(element));
    return index < 0 ? null : { element: matches[index], index, matches: matches.length };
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
    isSubmitting = false;
  }

  function forbidForms() {
    const stop = (event) => (event.preventDefault(), event.stopImmediatePropagation());
    for (const tree of [self, ...trees.slice(1)]) {
      tree.addEventListener("submit", stop, true);
      // A script's form.submit() fires only this, and then navigates.
      tree.addEventListener("formdata", () => (isSubmitting = true), true);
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
    // Returns a selector of `click` that the browser does not understand, if there is one.
    begin(scroll, click, each) {
      options = { scroll, click: click.filter(isSelector), each: each && isSelector(each) && each };
      page.onNavigate = onNavigate;
      takeStock();
      return click.find((selector) => !isSelector(selector)) ?? null;
    },

    hasNews() {
      const found = hasNews();
      if (found && last) last.hasBrought = true;
      return found;
    },

    canAct() {
      actions.hasNews();
      if (options.scroll) findBoxes();
      return boxes.some(canMove) || !!nextTarget();
    },

    prepare() {
      takeStock();
      forbidForms();
      if (options.scroll) findBoxes();
    },

    step,

    click() {
      const target = nextTarget();
      if (!target) return false;
      last = { ...target, length: document.body.textContent.length };
      const row = options.each && rowOf.get(target.element.closest(options.each));
      if (row) row.isClicked = true;
      isSubmitting = false;
      press(target.element);
      return true;
    },

    // The second click of a switch hides what the first has shown.
    reopen() {
      const hasClosed = document.body.textContent.length < last.length;
      if (!hasClosed || !last.element.isConnected || !isClickable(last.element)) return false;
      press(last.element);
      return true;
    },

    putBack() {
      trees = page.trees();
      remember();
      if (options.each) putBackRows();
      putBackLinks();
    },
  };
})();
