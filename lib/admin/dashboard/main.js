import { server } from './api.js';
import { conditionOf } from './condition.js';
import { showConnection } from './connection.js';
import { refreshDetail } from './detail.js';
import { byId, write } from './dom.js';
import { keepFocus } from './focus.js';
import { historyTable, refreshHistory } from './history.js';
import { keysTable } from './keys.js';
import { overridesTable, refreshOverrides } from './overrides.js';
import { filterText, overviewTime, refreshOverview } from './overview.js';
import { startPolling, refreshNow } from './poll.js';

function currentRoute() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return { circuit: fields.get('circuit') ?? undefined, minutes: Number(fields.get('minutes')) };
}

let route = currentRoute();
/** How things stood when the history was last read. If that changes, it is read again at once. */
let historyFrom;
/** When the circuit that has its own view was read. The cards keep a time of their own. */
let detailTime;

/** The style sheet shows the sections that belong to the view. */
const showView = (view) => (document.body.dataset.view = view);

async function refresh(read, withHistory) {
  const { circuit } = route;
  const single = circuit !== undefined;
  const circuits = single ? [await refreshDetail(read, route)] : await refreshOverview(read);
  if (single) detailTime = server.source.now;
  if (single && !circuits[0]) return showView('unknown');
  showView(single ? 'circuit' : 'all');
  const query = single ? { circuit } : { search: filterText() };
  await refreshOverrides(read, circuits, query);
  keepFocus();
  const labels = circuits.map((one) => [conditionOf(one).rank, one.keys?.open]);
  const summary = `${server.source.startedAt} ${labels.join()}`;
  if (!withHistory && historyFrom === summary) return;
  await refreshHistory(read, query);
  historyFrom = summary;
}

addEventListener('hashchange', () => {
  const before = route;
  route = currentRoute();
  if (route.circuit !== before.circuit) {
    showView(route.circuit === undefined ? 'all' : 'loading');
    detailTime = undefined;
    write(byId('unknown'), '');
    for (const table of [overridesTable, keysTable, historyTable]) table.clear();
    document.querySelector('main').focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  refreshNow();
});

startPolling(refresh, (error) =>
  showConnection(error, route.circuit === undefined ? overviewTime() : detailTime),
);
