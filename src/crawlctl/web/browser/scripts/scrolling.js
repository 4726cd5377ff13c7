// Scrolling the window, and each box in it, a step at a time.

const STEP = 0.8; // of a window, so that every row is in one
const LEAST_BOX = 80; // pixels of height; a lower scrolling box is no list
const FRAME_MS = 100; // to wait for one, should the browser draw none
const DRAWING_MS = 400; // for a list that draws its rows only once scrolling has stopped

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const frame = () => Promise.race([new Promise(requestAnimationFrame), sleep(FRAME_MS)]);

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
  boxes = [
    ...all("*")
      .filter((e) => e !== root && scrolls(e))
      .reverse(),
    root ?? [],
  ].flat();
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
  if (!box) {
    nudge();
    return false;
  }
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
  for (const box of boxes)
    if (box !== document.scrollingElement) box.dispatchEvent(new Event("scroll"));
  document.dispatchEvent(new Event("scroll", { bubbles: true }));
}
