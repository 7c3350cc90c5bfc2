// What the forms cannot do with HTML alone. Text from the service is only ever set as textContent.
"use strict";

const question = document.querySelector("form.ask");

// The token in the page is out of date once the user has logged in again in another tab. The cookie's never is.
function withCurrentToken(form) {
  const token = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1];
  if (token) form.elements.csrfmiddlewaretoken.value = token;
  return form;
}

// Resolves to whether the user is logged in. One whose login has ended logs in over the page, which so loses nothing.
async function stillLoggedIn() {
  const { loginUrl, homeUrl } = document.querySelector(".account")?.dataset ?? {};
  if (!loginUrl) return true;
  const check = await fetch(`${homeUrl}?format=json`).catch(() => null);
  if (check?.status !== 401) return true;
  const parsed = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const form = dialog.appendChild((await parsed(await fetch(loginUrl))).querySelector("form.login"));
  const message = Object.assign(document.createElement("p"), { className: "remark", role: "alert" });
  message.textContent = "Your login has ended. Log in to go on. What you entered is kept.";
  form.querySelector("h1").after(message);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const body = new URLSearchParams(new FormData(withCurrentToken(form)));
    const response = await fetch(loginUrl, { method: "POST", body, redirect: "manual" }).catch(() => null);
    if (response?.type === "opaqueredirect") return dialog.close("logged in");
    const refusal = response && (await parsed(response)).querySelector("[role=alert]");
    Object.assign(message, { className: "error", textContent: refusal?.textContent ?? "The service is out of reach." });
  });
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  return dialog.returnValue === "logged in";
}

// Sends a form once, however often its button is pressed meanwhile.
async function send(form, action = form.getAttribute("action")) {
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  if (!form.matches(".account") && !(await stillLoggedIn())) form.ariaBusy = null;
  else if (form.dataset.method) await sendToApi(withCurrentToken(form));
  else {
    const own = form.getAttribute("action");
    form.setAttribute("action", action);
    withCurrentToken(form).submit();
    form.setAttribute("action", own);
    // The user may stop the page from loading, and no event says so. The service knows a repeat when it sees one.
    setTimeout(() => (form.ariaBusy = null), 3000);
  }
}

// Sends a form with the method that it names, which HTML cannot do.
async function sendToApi(form) {
  const headers = { Accept: "application/json", "X-CSRFToken": form.elements.csrfmiddlewaretoken.value };
  try {
    const response = await fetch(form.getAttribute("action"), { method: form.dataset.method, headers });
    if (response.ok) return location.assign(form.dataset.then);
    alert((await response.json()).detail);
  } catch {
    alert("The service is out of reach.");
  }
  form.ariaBusy = null;
}

// This compares with the page as it was sent, since a browser restores typed text after Back without any event.
function isEdited(form) {
  const differs = (input) => {
    if (input.type === "checkbox") return input.checked !== input.defaultChecked;
    if (input.options) return input.selectedIndex !== Math.max(0, [...input.options].findIndex((option) => option.defaultSelected));
    return input.value !== input.defaultValue;
  };
  return "edited" in form.dataset || [...form.querySelectorAll("input, select, textarea")].some(differs);
}

function showWhetherClusterIsUsed() {
  const holds = (input) => (input.type === "checkbox" ? input.checked : input.value.trim());
  const hasSnapshot = [...question.querySelectorAll("[name=snapshot], [name=snapshot-kept]")].some(holds);
  const { cluster, overlay } = question.elements;
  question.querySelector("[data-cluster-unused]").hidden = !cluster.value || !hasSnapshot || overlay.checked;
}

function addRow(button) {
  const template = button.previousElementSibling;
  const taken = [...button.parentElement.querySelectorAll("[name]")].map((input) => Number(input.name.split("-")[1]));
  const index = Math.max(-1, ...taken) + 1;
  const row = template.content.firstElementChild.cloneNode(true);
  for (const element of row.querySelectorAll("*")) {
    for (const attribute of element.attributes) attribute.value = attribute.value.replaceAll("__prefix__", index);
  }
  template.before(row);
  row.querySelector("input, select").focus();
}

function removeRow(button) {
  question.dataset.edited = "";
  const rows = button.closest(".rows");
  button.closest(".row").remove();
  (rows.querySelector("[data-add-row]") ?? rows.querySelector("input")).focus();
}

// A pod's link only shows its explanation. A click also asks for it, which saves pressing the button there.
function explain(link) {
  const form = Object.assign(document.createElement("form"), { method: "post", action: `${link.href}&form`, hidden: true });
  form.append(Object.assign(document.createElement("input"), { name: "csrfmiddlewaretoken" }));
  send(document.body.appendChild(form));
}

document.addEventListener("click", (event) => {
  const { target } = event;
  const opensHere = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (target.matches("[data-add-row]")) addRow(target);
  if (target.matches("[data-remove-row]")) removeRow(target);
  if (target.matches("[data-carry]") && opensHere && isEdited(question)) {
    event.preventDefault();
    send(question, target.dataset.carry);
  }
  if (target.matches("[data-explain]") && opensHere) {
    event.preventDefault();
    explain(target);
  }
});
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.elements.csrfmiddlewaretoken) return;
  withCurrentToken(form);
  if (form.matches(".login")) return;
  event.preventDefault();
  send(form);
});
document.addEventListener("change", ({ target }) => {
  // A newly chosen file is most likely a correction of what was sent before.
  const kept = target.type === "file" && target.files.length && target.closest(".field").querySelector(".kept input");
  if (kept) kept.checked = false;
});
addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
  if (!question) return;
  // After Back, the same question is meant to be asked anew.
  question.elements.once.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
  showWhetherClusterIsUsed();
});
for (const type of question ? ["input", "change"] : []) document.addEventListener(type, showWhetherClusterIsUsed);
(document.querySelector("main [aria-invalid], .row > .error") ?? document.querySelector("form > .error"))?.focus();
