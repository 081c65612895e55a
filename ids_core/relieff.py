"""The path under which released model files name `ReliefF`."""

from ids_core.features.relieff import ReliefF as ReliefF
