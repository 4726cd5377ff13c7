// Choosing what to click, and keeping a click from submitting a form or leaving the page.
// A match is spent from its click until that is seen to have brought something.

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
  for (const [rank, selector] of [...options.click.entries()].reverse()) {
    const matches = all(selector);
    for (const [index, element] of matches.entries()) {
      const place = [rank, index, matches.length].join();
      if (!spent[rank].has(element) && !spentPlaces.has(place) && isClickable(element))
        return { element, rank, place, hasOthers: matches.length > 1 };
    }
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
  const now = textsBeyond(new Set());
  // A list may name its next page in the address, draw a new button, and keep all else.
  if ([...last.texts].filter((text) => !now.has(text)).length < 2) return;
  beforeLeaving = last.html;
  if (last.hasOthers)
    lack = "A match of --click led to another page, so later ones were not clicked.";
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
