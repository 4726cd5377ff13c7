import { ApolloClient, HttpLink, InMemoryCache } from "@apollo/client";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";

const { byGet, persisted } = JSON.parse(document.getElementById("settings").textContent);

async function sha256(text) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

const http = new HttpLink({ uri: "/graphql", useGETForQueries: byGet });

const records = {
  keyArgs: false,
  merge: (known, page, { args }) => ({
    ...page,
    nodes: [...(known?.nodes ?? []).slice(0, Number(args.after ?? 0)), ...page.nodes],
  }),
};

export const client = new ApolloClient({
  link: persisted
    ? new PersistedQueryLink({ sha256, useGETForHashedQueries: byGet }).concat(http)
    : http,
  cache: new InMemoryCache({ typePolicies: { Query: { fields: { records } } } }),
});
