// Where the state is kept: in the window's address or, as a notebook's frame has none, in a list.

/** Browsers refuse a page that changes its address many times a second. */
const PAUSE = 150;
const hasAddress = location.protocol !== "about:";
/** @type {string[]} The earlier addresses, where there is no address bar. */
const earlier = [];
let timer = 0;
/** @type {(address: string, isAReturn: boolean) => void} A return is by Back or Forward. */
let arrive = () => {};

/** Call `listener` now, and at each new address. @param {typeof arrive} listener */
export function followAddress(listener) {
  arrive = listener;
  addEventListener("popstate", () => {
    clearTimeout(timer);
    arrive(location.hash.slice(1), history.state !== null);
  });
  arrive(hasAddress ? location.hash.slice(1) : "", false);
}

/** @param {string} address */
export function replaceAddress(address) {
  clearTimeout(timer);
  if (hasAddress && address !== location.hash.slice(1)) {
    history.replaceState(history.state, "", `#${address}`);
  }
}

/** @param {string} address */
export function replaceAddressSoon(address) {
  clearTimeout(timer);
  timer = setTimeout(() => replaceAddress(address), PAUSE);
}

/** Let Back return to `from`. @param {string} from @param {string} to */
export function rememberJump(from, to) {
  replaceAddress(from);
  if (hasAddress) {
    history.replaceState(history.state ?? { isAJump: false }, "");
    history.pushState({ isAJump: true }, "", `#${to}`);
  } else {
    earlier.push(from);
  }
}

export function canGoBack() {
  return hasAddress ? Boolean(history.state?.isAJump) : earlier.length > 0;
}

export function goBack() {
  if (!canGoBack()) return;
  if (hasAddress) history.back();
  else arrive(earlier.pop() ?? "", true);
}
