FROM python:3.13.15-slim-trixie

# Task attribution reads the repositories with git.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir /source && rm -rf /source

# The container runs as whoever owns the transcripts, and a new volume takes its mode from here.
RUN mkdir --mode=1777 /state /handover && mkdir /agents
ENV HOME=/agents AGENT_COST_STATE_DIR=/state/ledger
USER 65532:65532

EXPOSE 19464
ENTRYPOINT ["agent-cost"]
CMD ["serve", "--listen", "0.0.0.0:19464"]
