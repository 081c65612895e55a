"""The path under which released model files name `FlowEncoder`."""

from ids_core.features.encoding import FlowEncoder as FlowEncoder
