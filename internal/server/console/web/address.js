// The page's address names a policy and a view, so that reload and Back keep to them.
// It never has a customer's fields, which would stay in the browser's history.

export const viewTitles = { lookup: "Look up", overrides: "Overrides", audit: "Audit trail", traffic: "Traffic" };

/** @typedef {keyof typeof viewTitles} ViewName */

export const viewNames = /** @type {ViewName[]} */ (Object.keys(viewTitles));

export function wanted() {
  const address = new URLSearchParams(location.hash.slice(1));
  return { policy: address.get("policy"), view: viewNames.find((name) => name === address.get("view")) ?? "lookup" };
}

/** @type {(policy: string, view: ViewName) => string} */
export const addressOf = (policy, view) => `#${new URLSearchParams(view === "lookup" ? { policy } : { policy, view })}`;
