from tests.fuzz import admission, agent_frames, connect, proxy, scanners

TARGETS = {
    "admission": admission.TARGET,
    "frames-to-host": agent_frames.TO_HOST,
    "frames-to-agent": agent_frames.TO_AGENT,
    "proxy": proxy.TARGET,
    "connect": connect.TARGET,
    "python-scanner": scanners.PYTHON,
    "javascript-scanner": scanners.JAVASCRIPT,
}
