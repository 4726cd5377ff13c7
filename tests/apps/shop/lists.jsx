import { gql } from "@apollo/client";
import { useQuery } from "@apollo/client/react";
import { useVirtualizer } from "@tanstack/react-virtual";
import { useEffect, useRef } from "react";
import { Link } from "react-router";

const ROW_HEIGHT = 48;

const RECORDS = gql`
  query Records($after: String) {
    records(first: 20, after: $after) {
      nodes { id name year cover }
      pageInfo { endCursor hasNextPage }
    }
  }
`;

function useRecords() {
  const { data, loading, error, fetchMore } = useQuery(RECORDS);
  const { nodes = [], pageInfo = {} } = data?.records ?? {};
  return {
    records: nodes,
    loading,
    error,
    hasMore: Boolean(pageInfo.hasNextPage),
    loadMore: () => fetchMore({ variables: { after: pageInfo.endCursor } }),
  };
}

function Row({ record, style }) {
  return (
    <li className="record" style={style}>
      <img src={record.cover} alt="" loading="lazy" width="40" height="40" />
      <Link to={`/records/${record.id}`}>{record.name}</Link>
      <span className="year">{record.year}</span>
    </li>
  );
}

function Listing({ title, state: { loading, error }, children }) {
  return (
    <>
      <title>{title}</title>
      <h1>{title}</h1>
      {children}
      {loading && <p role="status">Loading…</p>}
      {error && <p role="alert">The records could not be loaded.</p>}
    </>
  );
}

function Rows({ records }) {
  return <ul>{records.map((record) => <Row key={record.id} record={record} />)}</ul>;
}

export function EndlessList() {
  const state = useRecords();
  const { records, loading, hasMore, loadMore } = state;
  const end = useRef();
  useEffect(() => {
    if (loading || !hasMore) return;
    const observer = new IntersectionObserver(([entry]) => entry.isIntersecting && loadMore());
    observer.observe(end.current);
    return () => observer.disconnect();
  }, [loading, hasMore, records.length]);
  return (
    <Listing title="Endless" state={state}>
      <Rows records={records} />
      <div ref={end} />
    </Listing>
  );
}

export function LoadMoreList() {
  const state = useRecords();
  const { records, loading, hasMore, loadMore } = state;
  return (
    <Listing title="Page by page" state={state}>
      <Rows records={records} />
      {hasMore && <button className="more" disabled={loading} onClick={loadMore}>Load more</button>}
    </Listing>
  );
}

export function VirtualList() {
  const state = useRecords();
  const { records, loading, hasMore, loadMore } = state;
  const box = useRef();
  const virtualizer = useVirtualizer({
    count: records.length,
    getScrollElement: () => box.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 3,
  });
  const rows = virtualizer.getVirtualItems();
  const showsLast = rows.at(-1)?.index === records.length - 1;
  useEffect(() => {
    if (showsLast && hasMore && !loading) loadMore();
  }, [showsLast, hasMore, loading]);
  return (
    <Listing title="Compact" state={state}>
      <div ref={box} className="box">
        <ul style={{ height: virtualizer.getTotalSize() }}>
          {rows.map(({ key, index, start }) => (
            <Row key={key} record={records[index]} style={{ translate: `0 ${start}px` }} />
          ))}
        </ul>
      </div>
    </Listing>
  );
}
