// Places an argument's traces in columns, each to the right of all its parents.

export const NODE = { width: 196, height: 62 };
const COLUMN_GAP = 104;
const ROW_GAP = 14;
const MARGIN = 6;

function columnsOf(ids, edges) {
  const column = new Map(ids.map((id) => [id, 0]));
  // A path is no longer than there are nodes, which also bounds this should imported parents form a cycle.
  for (let round = 0, moved = true; moved && round < ids.length; round += 1) {
    moved = false;
    for (const { from, to } of edges) {
      const wanted = Math.min(column.get(to) + 1, ids.length - 1);
      if (column.get(from) >= wanted) continue;
      column.set(from, wanted);
      moved = true;
    }
  }
  return column;
}

/** Gives each node a slot, and each edge the slots on its way from parent to child. */
export function layOut(nodes, edges) {
  const ids = nodes.map((node) => node.trace_id);
  const known = edges.filter(({ from, to }) => ids.includes(from) && ids.includes(to));
  const column = columnsOf(ids, known);
  const columns = ids.map(() => []);
  const slot = (at, height) => {
    const made = { x: MARGIN + at * (NODE.width + COLUMN_GAP), y: 0, height, parents: [] };
    columns[at].push(made);
    return made;
  };
  const slots = new Map(ids.map((id) => [id, slot(column.get(id), NODE.height)]));

  // An edge that skips columns gets a lane in each, so that it never runs behind a node.
  const routes = known.map((edge) => {
    const way = [slots.get(edge.to)];
    for (let at = column.get(edge.to) + 1; at < column.get(edge.from); at += 1) way.push(slot(at, 4));
    way.push(slots.get(edge.from));
    for (let at = 1; at < way.length; at += 1) way[at].parents.push(way[at - 1]);
    return { kind: edge.kind, way };
  });

  const wish = ({ parents }) => parents.reduce((sum, { y }) => sum + y, 0) / (parents.length || 1);
  let width = 0;
  let height = 0;
  for (const members of columns) {
    let top = MARGIN;
    for (const member of members.sort((a, b) => wish(a) - wish(b) || a.height - b.height)) {
      member.y = top + member.height / 2;
      top += member.height + ROW_GAP;
      width = Math.max(width, member.x + NODE.width + MARGIN);
      height = Math.max(height, top - ROW_GAP + MARGIN);
    }
  }
  // Edges leave a child at different heights, so that their labels stay apart.
  for (const child of slots.values()) {
    const own = routes
      .filter(({ way }) => way.at(-1) === child)
      .sort((a, b) => a.way.at(-2).y - b.way.at(-2).y);
    const spread = Math.min(26, (NODE.height - 22) / Math.max(1, own.length - 1));
    for (const [at, route] of own.entries()) route.endY = child.y + (at - (own.length - 1) / 2) * spread;
  }
  return { slots, routes, width, height };
}
