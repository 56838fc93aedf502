// Sends, receives and probes.
#pragma once

#include "races/calls/call.h"

namespace transom::races {

Handler on_send, on_ssend, on_isend, on_issend, on_send_init, on_ssend_init;
Handler on_recv, on_irecv, on_recv_init, on_sendrecv, on_sendrecv_replace, on_isendrecv, on_isendrecv_replace;
Handler on_probe, on_iprobe, on_mprobe, on_improbe, on_mrecv, on_partitioned;

}  // namespace transom::races
