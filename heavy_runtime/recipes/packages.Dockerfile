# The base of the default image where no registry answers, from Debian's and conda-forge's packages.
# The unpacked files give dpkg enough to run, so the step that needs root happens in here.
FROM scratch
ADD unpacked/*.tar /
COPY packages /packages
ENV PATH=/opt/rt/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
RUN export DEBIAN_FRONTEND=noninteractive \
 && touch /var/lib/dpkg/status \
 && ln -s mawk /usr/bin/awk \
 && dpkg --install --force-depends /packages/base-passwd_*.deb \
 && dpkg --install --force-depends /packages/base-files_*.deb \
 && rm /usr/bin/awk \
 && dpkg --unpack --force-depends /packages/*.deb \
 && dpkg --configure --pending \
 && rm -r /packages
COPY sources.list /etc/apt/sources.list
COPY runtimes /opt/rt
