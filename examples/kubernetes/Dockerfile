# An image for fleet's workers. Add the tools that your project's set-up and checks need.
FROM node:24-bookworm-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git procps tmux \
    && rm -rf /var/lib/apt/lists/*
RUN npm install --global @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3

# Put a Linux build of your release of fleet beside this file. Without this line, fleet copies itself into
# each pod, which works only from Linux, with the same kind of processor and no newer C library.
COPY fleet /usr/local/bin/fleet

ENV LANG=C.UTF-8 HOME=/home/node DISABLE_AUTOUPDATER=1
USER 1000
# Claude Code would otherwise begin with its first-run questions.
RUN echo '{"hasCompletedOnboarding": true}' > /home/node/.claude.json
