import { ApolloProvider } from "@apollo/client/react";
import { lazy, Suspense } from "react";
import { createRoot } from "react-dom/client";
import { createHashRouter, NavLink, Outlet } from "react-router";
import { RouterProvider } from "react-router/dom";

import { client } from "./client.js";
import { EndlessList, LoadMoreList, VirtualList } from "./lists.jsx";
import "./style.css";

const Detail = lazy(() => import("./detail.jsx"));

function Layout() {
  return (
    <>
      <nav>
        <NavLink to="/">Record shop</NavLink>
        <NavLink to="/scroll">Endless</NavLink>
        <NavLink to="/more">Page by page</NavLink>
        <NavLink to="/virtual">Compact</NavLink>
      </nav>
      <main>
        <Suspense fallback={<p>Loading…</p>}>
          <Outlet />
        </Suspense>
      </main>
      <footer>Open on weekdays, from ten to six.</footer>
    </>
  );
}

const router = createHashRouter([
  {
    element: <Layout />,
    children: [
      { index: true, element: <h1>Second-hand records</h1> },
      { path: "scroll", element: <EndlessList /> },
      { path: "more", element: <LoadMoreList /> },
      { path: "virtual", element: <VirtualList /> },
      { path: "records/:id", element: <Detail /> },
      { path: "*", element: <h1>Page not found</h1> },
    ],
  },
]);

createRoot(document.getElementById("root")).render(
  <ApolloProvider client={client}>
    <RouterProvider router={router} />
  </ApolloProvider>,
);
