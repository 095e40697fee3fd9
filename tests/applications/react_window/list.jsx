import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { List } from "react-window";

const dollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
// At /?reuse a row's element is filled again, as in a recycling list. Otherwise it is replaced.
const rowKey = location.search === "?reuse" ? (index) => index % 40 : undefined;

function Row({ index, style, items }) {
  const item = items[index];
  return (
    <div className="product" data-id={item.id} style={style}>
      <b>{item.name}</b> by <span className="maker">{item.maker}</span> <i>{item.note}</i>{" "}
      <span className="price">{dollars.format(item.price)}</span>{" "}
      <span className="stock">{item.stock.toLocaleString("en-US")} left</span>{" "}
      <time dateTime={item.added}>{new Date(item.added).toDateString()}</time>
    </div>
  );
}

function Products() {
  const [{ items, more }, setLoaded] = useState({ items: [], more: true });
  const [offset, setOffset] = useState(0);

  useEffect(() => {
    fetch(`/api/products?offset=${offset}`)
      .then((reply) => reply.json())
      .then((page) => setLoaded((old) => ({ ...page, items: [...old.items, ...page.items] })));
  }, [offset]);

  return (
    <List
      style={{ height: 600 }}
      rowComponent={Row}
      rowCount={items.length}
      rowHeight={30}
      rowKey={rowKey}
      rowProps={{ items }}
      onRowsRendered={({ stopIndex }) => {
        if (more && stopIndex > items.length - 10) setOffset(items.length);
      }}
    />
  );
}

createRoot(document.getElementById("root")).render(<Products />);
