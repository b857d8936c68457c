// Says what an unblock will clear, since that cannot be undone.

/** @import {Clearing} from "./api.js" */
/** @import {Report} from "./change.js" */
import { unblock } from "./api.js";
import { confirmChange } from "./change.js";
import { h } from "./dom.js";
import { keyPhrase, ruleNames } from "./words.js";

/**
 * @param {string} policy
 * @param {Clearing[]} clearing
 * @param {string} action
 * @param {Report} report
 */
export function askToUnblock(policy, clearing, action, report) {
  /** @type {Map<string, Clearing & {rules: string[]}>} */
  const byKey = new Map();
  for (const item of clearing) {
    const id = JSON.stringify([item.key, item.any]);
    byKey.set(id, { ...item, rules: [...(byKey.get(id)?.rules ?? []), item.rule] });
  }
  const groups = [...byKey.values()];
  confirmChange({
    title: `${action} in ${policy}?`,
    text: [
      h("p", {}, "This forgets the counted requests and any bans of:"),
      h("ul.note", {}, ...groups.map(({ key, any, rules }) => h("li", {}, ...keyPhrase(key, any), h("div.muted.small", {}, ` in ${ruleNames(rules)}`)))),
      h("p.muted.small", {}, "It cannot be undone."),
    ],
    action,
    make: async (reason) => {
      await unblock(policy, clearing, reason);
      return [h("b", {}, "Done. "), "Cleared ", ...groups.flatMap(({ key, any }, i) => [i > 0 && ", and ", ...keyPhrase(key, any)]), "."];
    },
    report,
  });
}
