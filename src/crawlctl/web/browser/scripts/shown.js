// What a page has shown while it was scrolled and clicked, so that nothing it removes is lost.

const MOST_KEPT = 100_000; // links, rows and texts, each
const PLACEHOLDER = /^\s*(loading[\w\s]{0,20})?[.…\s]*$/i;

let options; // see actions.begin
let trees = [document];
const all = (selector) => trees.flatMap((tree) => [...tree.querySelectorAll(selector)]);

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
    while (walker.nextNode())
      if (!known.has(walker.currentNode.data)) found.add(walker.currentNode.data);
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
  if (!rebuiltAs.has(element))
    rebuiltAs.set(element, rebuilt(above).appendChild(element.cloneNode()));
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
