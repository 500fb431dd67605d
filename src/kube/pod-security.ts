// The Pod Security Standards, after the checks of k8s.io/pod-security-admission.
import { at, listAt, mappingAt, textAt, textsAt } from '../data/access.ts';
import type { KubeObject } from './identity.ts';
import { podTemplateOf } from './pods.ts';

export const ENFORCE_LABEL = 'pod-security.kubernetes.io/enforce';

const BASELINE_CAPABILITIES =
  /^(AUDIT_WRITE|CHOWN|DAC_OVERRIDE|FOWNER|FSETID|KILL|MKNOD|NET_BIND_SERVICE|SETFCAP|SETGID|SETPCAP|SETUID|SYS_CHROOT)$/;
const RESTRICTED_VOLUMES =
  /^(name|configMap|csi|downwardAPI|emptyDir|ephemeral|image|persistentVolumeClaim|projected|secret)$/;

function ofContainer(container: unknown, pod: unknown, isRestricted: boolean): (string | false)[] {
  const own = mappingAt(container, 'securityContext');
  const context = { ...mappingAt(pod, 'securityContext'), ...own };
  const added = textsAt(own, 'capabilities', 'add');
  const profile = textAt(context, 'seccompProfile', 'type');
  const baseline = [
    own.privileged === true && 'is privileged',
    added.some((name) => !BASELINE_CAPABILITIES.test(name)) && 'adds a capability',
    listAt(container, 'ports').some((port) => at(port, 'hostPort')) && 'has a hostPort',
    profile === 'Unconfined' && 'has no seccomp profile',
  ];
  const restricted = [
    own.allowPrivilegeEscalation !== false && 'lacks allowPrivilegeEscalation: false',
    !textsAt(own, 'capabilities', 'drop').includes('ALL') && 'does not drop all capabilities',
    added.some((name) => name !== 'NET_BIND_SERVICE') && 'adds a capability',
    (context.runAsNonRoot !== true || context.runAsUser === 0) && 'may run as root',
    !profile && 'has no seccomp profile',
  ];
  return isRestricted ? [...baseline, ...restricted] : baseline;
}

/** Why a namespace that enforces `level` refuses the object's pods. */
export function violationsOf(object: KubeObject | undefined, level: string | undefined): string[] {
  const spec = object && podTemplateOf(object)?.spec;
  if (!spec || (level !== 'baseline' && level !== 'restricted')) return [];
  const volumeTypes = listAt(spec, 'volumes').flatMap((volume) => Object.keys(mappingAt(volume)));
  const isRefused = (type: string) => (level === 'restricted' ? !RESTRICTED_VOLUMES.test(type) : type === 'hostPath');
  return [
    ...['hostNetwork', 'hostPID', 'hostIPC'].flatMap((flag) => (at(spec, flag) === true ? `it uses ${flag}` : [])),
    ...volumeTypes.filter(isRefused).map((type) => `it has a ${type} volume`),
    ...[...listAt(spec, 'initContainers'), ...listAt(spec, 'containers')].flatMap((container) =>
      ofContainer(container, spec, level === 'restricted').flatMap((fault) =>
        fault ? `container ${textAt(container, 'name')} ${fault}` : [],
      ),
    ),
  ];
}
