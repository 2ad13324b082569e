# The default image. Its base is Debian 13 with Python and Node.
ARG BASE
FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      bash ca-certificates curl git libatomic1 libstdc++6 netbase passwd procps tzdata \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 1000 --user-group --create-home --shell /bin/bash user \
 && install -d -o user -g user /workspace
# Jobs cannot write bytecode here, and would otherwise compile every module that they import.
RUN python -m compileall -q -j 0 -x '/tests?/' \
      "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
 && node --version
ENV HOME=/home/user LANG=C.UTF-8
USER user
WORKDIR /workspace
CMD ["bash"]
