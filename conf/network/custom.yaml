# Any torch.nn.Module, named by network._target_=package.module.Class
_target_: null
