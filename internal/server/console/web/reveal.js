// Takes the reader to an answer that may come late.

/**
 * Returns a function that moves the focus to an element, which also puts a phone's keyboard
 * away. It does nothing if the reader has gone to another box in the meantime, to type there.
 * @param {HTMLElement} element
 */
export function revealLater(element) {
  const before = document.activeElement;
  return () => {
    const focused = document.activeElement;
    if (focused !== before && focused instanceof HTMLInputElement && focused.checkVisibility()) return;
    element.focus({ preventScroll: true });
    element.scrollIntoView({ block: "nearest" });
  };
}
