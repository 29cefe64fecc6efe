import { server } from './api.js';
import { showConnection } from './connection.js';
import { refreshDetail } from './detail.js';
import { byId, write } from './dom.js';
import { keepFocus } from './focus.js';
import { historyTable } from './history.js';
import { keysTable } from './keys.js';
import { overridesTable, refreshOverrides } from './overrides.js';
import { filterText, refreshOverview } from './overview.js';
import { startPolling, wake } from './poll.js';

function currentRoute() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return { circuit: fields.get('circuit') ?? undefined, minutes: Number(fields.get('minutes')) };
}

let route = currentRoute();
/** When the process started that the history was last read from. */
let historyFrom;

/** The style sheet shows the sections that belong to the view. */
function showView(view) {
  document.body.dataset.view = view;
}

async function refresh(read, withHistory) {
  const { circuit } = route;
  const single = circuit !== undefined;
  const circuits = single ? [await refreshDetail(read, route)] : await refreshOverview(read);
  if (single && !circuits[0]) return showView('unknown');
  showView(single ? 'circuit' : 'all');
  const query = single ? { circuit } : { search: filterText() };
  await refreshOverrides(read, circuits, query);
  keepFocus();
  if (!withHistory && historyFrom === server.source.startedAt) return;
  await historyTable.refresh(read, 'history', { ...query, fold: true });
  historyFrom = server.source.startedAt;
}

addEventListener('hashchange', () => {
  const before = route;
  route = currentRoute();
  if (route.circuit !== before.circuit) {
    showView(route.circuit === undefined ? 'all' : 'loading');
    write(byId('unknown'), '');
    for (const table of [overridesTable, keysTable, historyTable]) table.clear();
    document.querySelector('main').focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  wake();
});

startPolling(refresh, showConnection);
