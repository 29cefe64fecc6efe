import { byId, partsOf, fromTemplate, write } from './dom.js';
import { keepFocus } from './focus.js';
import { refreshNow, refreshAfterTyping } from './poll.js';
import { holdOrder, releaseOrder, showRows } from './rows.js';
import { number } from './words.js';

const PAGE_SIZE = 20;

/** A section whose table the server searches and cuts into pages. */
export class Table {
  offset = 0;

  /** `field` is where an answer has its rows, and the id of the table's body. With `idOf`, rows hold their order. */
  constructor(field, draw, idOf) {
    Object.assign(this, { field, draw, idOf });
    this.parts = partsOf(byId(`${field}-section`));
    this.pager = fromTemplate('pager');
    this.parts.root.append(this.pager.root);
    this.pager.previous.addEventListener('click', () => this.turn(-PAGE_SIZE));
    this.pager.next.addEventListener('click', () => this.turn(PAGE_SIZE));
    this.parts.search?.addEventListener('input', refreshAfterTyping);
  }

  /** Empties it, so that one circuit's rows never stand under another's name. */
  clear() {
    if (this.parts.search) this.parts.search.value = '';
    this.show({ total: 0, [this.field]: [] });
    this.parts.empty.hidden = true;
  }

  async refresh(read, path, more) {
    const query = { search: this.parts.search?.value, ...more };
    const question = JSON.stringify([path, query]);
    if (question !== this.question) this.moveTo(0);
    this.question = question;
    const answer = await read(path, { ...query, offset: this.offset, limit: PAGE_SIZE });
    if (this.offset < answer.total || this.offset === 0) {
      this.show(answer);
      return answer;
    }
    this.moveTo(this.offset - PAGE_SIZE);
    return this.refresh(read, path, more);
  }

  show({ total, [this.field]: items }) {
    const { parts, pager, offset, idOf } = this;
    const body = byId(this.field);
    parts.empty.hidden = total > 0;
    pager.root.hidden = total <= PAGE_SIZE;
    pager.previous.disabled = offset === 0;
    pager.next.disabled = offset + PAGE_SIZE >= total;
    const range = `${number(offset + 1)}–${number(offset + items.length)} of ${number(total)}`;
    write(pager.range, range);
    showRows(body, idOf ? holdOrder(body, items, idOf) : items, this.draw, idOf);
    keepFocus();
  }

  turn(by) {
    this.moveTo(this.offset + by);
    refreshNow();
  }

  moveTo(offset) {
    this.offset = Math.max(0, offset);
    releaseOrder();
  }
}
