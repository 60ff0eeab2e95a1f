// Keeps a page up to date. The server draws everything, and every page works without this.
'use strict';

const settleTime = 1500, redrawEvery = 30000;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = id => document.getElementById(id);
const forms = root => all('form[method=post]', root);

function localise(root) {
  for (const time of all('time', root)) {
    time.title = new Date(time.dateTime).toLocaleString(undefined,
      { year: 'numeric', month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', timeZoneName: 'short' });
    if (time.classList.contains('clock')) time.textContent = time.title;
  }
}

// What a page asks its reader to judge: the object, its preview, and what each form would accept.
function claims(page) {
  const pairs = forms(page).map(form => ['form ' + form.id, form.elements.digest?.value]);
  const rows = all('.batch input[type=hidden]', page).map(input => [input.name, input.value]);
  return [['uid', page.dataset.uid], ['digest', page.dataset.digest], ...pairs, ...rows].filter(([, value]) => value);
}

// Names each fold by its summary, so that it is found again on a newer page.
function folds(page) {
  const counts = new Map();
  return new Map(all('details', page).map(details => {
    const name = details.id || details.querySelector(':scope > form')?.id || details.firstElementChild.textContent;
    counts.set(name, (counts.get(name) ?? 0) + 1);
    return [name + counts.get(name), details];
  }));
}

// A tick is for its change as it was shown: it is not carried over to other values, nor from an approval to an undo.
const tickOf = box => box.value + ' ' + box.closest('td').querySelector('input[type=hidden]').value;
const boxesOf = owner => owner.value.split(' ').map(number => byId('change-' + number).querySelector('[type=checkbox]'));

// Keeps an owner's checkbox and those of its changes in step.
function tick(page, box) {
  if (box?.matches('[data-all]')) boxesOf(box).forEach(row => { row.checked = box.checked; });
  for (const owner of all('[data-all]', page)) owner.checked = boxesOf(owner).every(row => row.checked);
}

function follow(page) {
  // seen and drafts outlast a form that goes and comes back, as while a preview is drawn again.
  const seen = new Map(claims(page)), drafts = new Map(), opened = new Set();
  const fields = () => all('form[method=post] :is(textarea, input:not([type=hidden], [type=checkbox]))', page);
  const boxes = () => all('td [type=checkbox]', page);
  const nameOf = field => field.form.id + ' ' + field.name;
  const layout = () => [...forms(page), ...boxes(), ...all('[name=choice]', page)].map(control => control.id + Math.round(control.getBoundingClientRect().top)).join();
  const controls = () => all('a, button, summary, textarea, input:not([type=hidden])', page);
  const labelOf = control => [control.tagName, control.closest('form')?.id, control.name || control.href || control.textContent,
    control.matches('button, [type=checkbox]') && control.value].join();
  let drawn = page.innerHTML, drawnAt = Date.now(), heldBack = null, settling = 0, sending = false, composing = false;

  const lock = locked => all('form[method=post] button', page).forEach(button => { button.disabled = locked; });
  const say = text => { byId('live-text').textContent = text; byId('live').hidden = !text; byId('live-show').hidden = !heldBack; };
  const remember = field => drafts.set(nameOf(field), field.value);
  fields().filter(field => field.tagName === 'TEXTAREA' && field.value).forEach(remember);

  function restoreDrafts() {
    const homeless = new Map(drafts);
    for (const field of fields()) {
      if (homeless.delete(nameOf(field))) field.value = drafts.get(nameOf(field));
    }
    const text = [...homeless].filter(([name, value]) => name.endsWith(' reason') && value).map(([, value]) => value).join('\n\n');
    if (text) byId('unsent').lastElementChild.textContent = text;
    byId('unsent').hidden = !byId('unsent').lastElementChild.textContent;
  }

  function show(next) {
    const before = layout(), focus = document.activeElement, label = page.contains(focus) && labelOf(focus);
    const standing = page.querySelector('.headline')?.textContent;
    for (const [name, details] of folds(page)) details.open ? opened.add(name) : opened.delete(name);
    const ticked = new Set(boxes().filter(box => box.checked).map(tickOf));
    drawn = next.innerHTML;
    document.title = next.ownerDocument.title;
    document.querySelector('h1').textContent = next.ownerDocument.querySelector('h1').textContent;
    Object.assign(page.dataset, next.dataset);
    page.replaceChildren(...next.childNodes);
    localise(page);
    for (const [name, details] of folds(page)) details.open ||= opened.has(name);
    restoreDrafts();
    for (const box of boxes()) box.checked = ticked.has(tickOf(box));
    tick(page);
    const again = label && controls().find(control => labelOf(control) === label);
    if (again) {
      again.focus({ preventScroll: true });
      if (again.type !== 'checkbox') again.setSelectionRange?.(focus.selectionStart, focus.selectionEnd);
    }
    // An answer is about the state in which it was given.
    if (standing !== page.querySelector('.headline')?.textContent) document.querySelector('#message.good')?.remove();
    claims(page).forEach(([name, value]) => seen.set(name, value));
    // A button that has just come or moved must not take a click that was meant for another.
    if (settling || layout() !== before) {
      lock(true);
      clearTimeout(settling);
      settling = setTimeout(() => { settling = 0; lock(Boolean(heldBack)); }, settleTime);
    }
  }

  async function poll() {
    const stale = Date.now() - drawnAt > redrawEvery, version = (heldBack ?? page).dataset.version;
    const response = await fetch(location.href, { headers: { 'Countersign-Seen': !stale && version || 'none' }, redirect: 'error', signal: AbortSignal.timeout(redrawEvery) });
    if (response.status === 401) return say('Your session has ended, so this page is no longer up to date. Reload it to sign in.');
    if (response.status === 404) return say('This has been removed, or you may no longer see it. The page shows how it last stood.');
    if (!response.ok) throw new Error(response.statusText);
    if (response.status !== 204) {
      const next = new DOMParser().parseFromString(await response.text(), 'text/html').getElementById('page');
      if (sending || composing || page.querySelector(':active') || getSelection().type === 'Range' && page.contains(getSelection().anchorNode)) return;
      drawnAt = Date.now();
      if (heldBack || claims(next).some(([name, value]) => seen.has(name) && seen.get(name) !== value)) {
        heldBack = next;
        lock(true);
      } else if (next.innerHTML !== drawn) {
        show(next);
      } else {
        Object.assign(page.dataset, next.dataset);
      }
    }
    say(heldBack ? 'What there is to decide has changed since you opened this page.' : '');
  }

  async function loop() {
    if (!document.hidden && !sending) await poll().catch(() => say('Countersign cannot be reached, so this page may be out of date. It keeps trying.'));
    setTimeout(loop, page.dataset.version ? 2000 : 15000);
  }

  page.addEventListener('input', ({ target }) => target.type === 'checkbox' ? tick(page, target) : remember(target));
  page.addEventListener('compositionstart', () => { composing = true; });
  page.addEventListener('compositionend', () => { composing = false; });
  // A form that is stopped on its way leaves the page in place, which then goes on following.
  page.addEventListener('submit', ({ submitter }) => { sending = submitter?.formMethod !== 'dialog'; setTimeout(() => { sending = false; }, 10000); });
  byId('live-show').addEventListener('click', () => {
    const next = heldBack;
    heldBack = null;
    byId('message')?.remove();
    show(next);
    say('');
    byId('main').focus();
    scrollTo(0, 0);
  });
  setTimeout(loop, page.dataset.version ? 1000 : 15000);
}

// A refused form with a long reason is shown by a POST, which a reload need not repeat.
if (new URLSearchParams(location.search).has('answered')) history.replaceState(null, '', location.pathname);
if (byId('page')) follow(byId('page'));
localise(document);
