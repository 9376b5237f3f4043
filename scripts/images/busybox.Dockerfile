# The least that a container needs to run the launcher.
ARG BASE=busybox:1.37.0-musl
FROM ${BASE}
CMD ["sh"]
