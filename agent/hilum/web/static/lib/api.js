// The node's REST API. A call that meets an expired login waits for a new one and is made again.

const ROLES = ["viewer", "reviewer", "admin"];

export class ApiError extends Error {
  /** `status` is 0 if there was no answer. */
  constructor(status, body = {}) {
    const { detail = `The node answered with error ${status}.` } = body;
    const faults = Array.isArray(detail) && detail.map(({ loc, msg }) => `${loc.at(-1)}: ${msg}`);
    super(faults ? faults.join("; ") : detail);
    Object.assign(this, { status, body });
  }
}

export const session = {
  user: null,
  /** Set by the shell: asks for a login, and resolves when there is one. */
  renew: null,
  may: (role) => ROLES.indexOf(session.user?.role) >= ROLES.indexOf(role),
};

/** One try. `body` is a Blob, or goes as JSON. A GET gives up in time, so that a dead node shows. */
export async function attempt(method, path, body) {
  const json = body !== undefined && !(body instanceof Blob);
  const headers = json ? { "Content-Type": "application/json" } : {};
  if (method !== "GET" && session.user) headers["X-CSRF-Token"] = session.user.csrf;
  const signal = method === "GET" ? AbortSignal.timeout(path.startsWith("/results") ? 60_000 : 10_000) : null;
  let response, content;
  try {
    response = await fetch(`/api${path}`, {
      method,
      headers,
      signal,
      body: json ? JSON.stringify(body) : body,
    });
    const isJson = response.headers.get("Content-Type")?.includes("json") && response.status !== 204;
    content = await (isJson ? response.json() : response.arrayBuffer());
  } catch {
    throw new ApiError(0, { detail: "The node cannot be reached." });
  }
  if (!response.ok) throw new ApiError(response.status, content);
  return content;
}

/** A login in another tab replaces the cookie, and with it the token that goes with it. */
async function tokenRenewed() {
  const user = await attempt("GET", "/session").catch(() => null);
  if (user?.name !== session.user.name || user.csrf === session.user.csrf) return false;
  session.user = user;
  return true;
}

async function call(method, path, body) {
  for (;;) {
    const { user } = session;
    try {
      return await attempt(method, path, body);
    } catch (error) {
      if (error.status === 401) {
        if (session.user === user) await session.renew(error);
        // Nothing is changed in the name of someone who did not ask for it.
        if (method !== "GET" && session.user.name !== user.name) throw error;
      } else if (error.status !== 403 || method === "GET" || !(await tokenRenewed())) throw error;
    }
  }
}

function query(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter(Boolean)
      .map((value) => [name, value]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const api = {
  /** Empty parameters are left out, and a list repeats its name. */
  get: (path, parameters = {}) => call("GET", path + query(parameters)),
  post: (path, body) => call("POST", path, body),
  put: (path, body) => call("PUT", path, body),
  delete: (path) => call("DELETE", path),
};
