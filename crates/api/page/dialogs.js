// Asks before anything is changed. A dialog is not redrawn, so what it shows is what is sent.

/** @import { Child } from "./dom.js" */
import { known, mayOperate, post, Refusal, signIn } from "./api.js";
import { h } from "./dom.js";

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child} [body]
 * @property {{ name: string, label: string, type?: string, required?: boolean, value?: string }[]} fields
 * @property {string} verb
 */

/**
 * @param {Question} question
 * @param {(answers: Record<string, string>) => Promise<void>} act
 */
function ask({ title, body, fields, verb }, act) {
  const complaint = h("p.complaint", { role: "alert" });
  const submit = h("button.primary", { type: "submit" }, verb);
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    const given = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
    try {
      await act(Object.fromEntries(given.filter(([, value]) => value)));
      dialog.close();
    } catch (error) {
      complaint.textContent = complaintOf(error);
      submit.ariaDisabled = null;
    }
  };
  const form = /** @type {HTMLFormElement} */ (
    h(
      "form",
      { onsubmit },
      h("h2", { id: "question" }, title),
      body,
      fields.map(({ label, ...input }) => h("label", {}, label, h("input", { autocomplete: "off", ...input }))),
      complaint,
      h("div.actions", {}, submit, h("button", { type: "button", onclick: () => dialog.close() }, "Back")),
    )
  );
  const dialog = /** @type {HTMLDialogElement} */ (
    h("dialog", { "aria-labelledby": "question", onclose: () => dialog.remove() }, form)
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {unknown} error */
function complaintOf(error) {
  const isLost = error instanceof TypeError || error instanceof DOMException;
  if (isLost) return "No answer came, so it may or may not have been done. Go back and look.";
  const message = error instanceof Error ? error.message : String(error);
  return error instanceof Refusal ? `Refused: ${message}.` : `That will not do: ${message}.`;
}

export function askForToken() {
  const where = known.status?.simulated
    ? "The demo printed the name of the file that holds it."
    : ["On the head node: ", h("code", {}, "sudo cat /var/lib/headwarden/token")];
  ask(
    {
      title: "Sign in",
      body: [h("p", {}, where), h("p.faint", {}, "It is kept until you close this tab.")],
      fields: [{ name: "token", label: "Token", type: "password", required: true }],
      verb: "Sign in",
    },
    ({ token = "" }) => signIn(token),
  );
}

/**
 * A button that asks its question and posts the answers. It has whoever may not do so sign in instead.
 * @param {string} selector
 * @param {string} path
 * @param {Question} question
 * @param {object} seen Sent along, so that the daemon can refuse if things are no longer so.
 */
export function action(selector, path, question, seen = {}) {
  const onclick = () =>
    mayOperate() ? ask(question, (answers) => post(path, { ...answers, ...seen })) : askForToken();
  return h(selector, { type: "button", "data-key": path, onclick }, question.verb);
}

export const REASON = { name: "reason", label: "Reason, kept in the record (optional)" };
