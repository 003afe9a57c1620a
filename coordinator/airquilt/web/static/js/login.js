// The forms for logging in and joining.

let sent = false;

addEventListener("submit", (event) => {
  // A second click would drop the answer that opens the session, and find the invitation used.
  if (sent) return event.preventDefault();
  sent = true;
  setTimeout(() => (sent = false), 10e3); // The person may have stopped a request that hung.
  // The coordinator never sees the part of an address after the #, so the form carries it through.
  event.target.action = event.target.action.split("#")[0] + location.hash;
});
addEventListener("pageshow", () => (sent = false));
