// The audit trail.

/** @import {AuditEvent} from "./api.js" */
/** @import {Setting} from "./app.js" */
/** @import {Reading} from "./time.js" */
import { getAudit } from "./api.js";
import { grouped } from "./chart.js";
import { byId, h } from "./dom.js";
import { LiveList } from "./listing.js";
import { duration, timeOf } from "./time.js";
import { keyPhrase, reasonOf, ruleNames } from "./words.js";

/** @param {AuditEvent} event */
function deedOf({ action, limit }) {
  if (action === "reset") return "unblocked";
  if (action === "lift") return "lifted the override on";
  return limit === 0 ? "blocked" : limit === null ? "removed the limit on" : `set a limit of ${grouped(limit)} on`;
}

/**
 * @param {AuditEvent} event
 * @param {Reading} reading
 */
function eventItem(event, reading) {
  const { at_ms, by, action, policy, rules, key, for_ms, reason } = event;
  return h("li.event", {},
    h("div", {},
      h("p", {}, h("b", {}, by), ` ${deedOf(event)} `, ...keyPhrase(key), action === "override" && ` for ${duration(for_ms)}`, ...reasonOf(reason)),
      h("p.muted.small", {}, ` In ${ruleNames(rules)} of ${policy}. `)),
    h("span.when.muted.small", {}, timeOf(reading, at_ms)));
}

/** @extends {LiveList<AuditEvent>} */
export class AuditView extends LiveList {
  #policy = "";

  constructor() {
    const everywhere = byId("audit-everywhere", HTMLInputElement);
    super({
      element: byId("audit-list", HTMLElement),
      search: byId("audit-search", HTMLInputElement),
      none: "Nobody has unblocked a customer or set an override yet.",
      ask: (search) => getAudit(this.#policy, search, everywhere.checked),
      row: eventItem,
    });
    everywhere.onchange = () => this.start();
  }

  /** @param {Setting} setting */
  update({ policy }) {
    this.#policy = policy.name;
  }
}
