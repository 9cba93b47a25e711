import { h, live } from "./dom.js";

/**
 * A live list, one page at a time. load takes a page token, and draw the page's items.
 * restart() goes back to the first page, as after a change of filter.
 */
export function paged(load, draw, seconds) {
  let tokens = [];
  const turn = (to) => () => {
    tokens = to;
    list.refresh();
  };
  const list = live(async () => {
    const page = await load(tokens.at(-1));
    const next = page.next_page_token;
    const pager = h(".row", { "data-next": next },
      tokens.length > 0 && h("button.small", { onclick: turn(tokens.slice(0, -1)) }, "Previous"),
      h("span.muted", `Page ${tokens.length + 1}`),
      next && h("button.small", { onclick: turn([...tokens, next]) }, "Next"));
    return [draw(page.data), (tokens.length > 0 || Boolean(next)) && pager];
  }, seconds);
  list.restart = turn([]);
  return list;
}
