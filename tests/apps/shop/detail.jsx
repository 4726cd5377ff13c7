import { gql } from "@apollo/client";
import { useMutation, useQuery } from "@apollo/client/react";
import { useEffect } from "react";
import { useParams } from "react-router";

const RECORD = gql`
  query Record($id: ID!) {
    record(id: $id) { id name year cover notes }
  }
`;

const COUNT_VIEW = gql`
  mutation CountView($id: ID!) {
    countView(id: $id)
  }
`;

export default function Detail() {
  const { id } = useParams();
  const { data, loading, error } = useQuery(RECORD, { variables: { id } });
  const [countView] = useMutation(COUNT_VIEW);
  useEffect(() => {
    countView({ variables: { id } }).catch(() => {});
  }, [id]);

  if (loading) return <p role="status">Loading…</p>;
  if (error) return <p role="alert">The record could not be loaded.</p>;
  if (!data.record) return <h1>Page not found</h1>;
  const { name, year, cover, notes } = data.record;
  return (
    <article>
      <title>{name}</title>
      <h1>{name}</h1>
      <img src={cover} alt={`The cover of ${name}`} loading="lazy" width="240" height="240" />
      <p className="year">{year}</p>
      <p className="notes">{notes}</p>
    </article>
  );
}
