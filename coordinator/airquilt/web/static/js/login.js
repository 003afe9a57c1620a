// The coordinator never sees the part of an address after the #, so the form carries it through logging in.

addEventListener("submit", ({ target }) => {
  target.action = `login${location.hash}`;
});
